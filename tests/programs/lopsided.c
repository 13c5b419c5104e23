// Branches that go against the compiler's hints, so that a profile finds a far better layout.
// -DEDITED gives a later version of the program.
#include <stdio.h>
#include <stdlib.h>

#define SEEMS_RARE(condition) __builtin_expect(!!(condition), 0)

static volatile unsigned sink;

#ifdef EDITED
#define churn renamed
#endif

__attribute__((noinline)) static unsigned churn(unsigned sum)
{
    if (SEEMS_RARE(sum % 16))
        sink = sum * 3;
    return sum * 33 + 7;
}

__attribute__((noinline)) static unsigned steady(unsigned sum)
{
    if (SEEMS_RARE(sum % 32))
        sink = sum * 9;
    return sum + (sum >> 9);
}

__attribute__((noinline)) unsigned step(unsigned sum, unsigned turn);

unsigned step(unsigned sum, unsigned turn)
{
#ifdef EDITED
    if (turn == 0xfffffff0)
        sink = sum * sum;
#endif
    if (SEEMS_RARE(turn % 8))
        sink = sum + 1;
    if (turn == 0xffffffff)
        exit(3);
    if (SEEMS_RARE(turn % 9))
        sink = sum + 2;
    if (SEEMS_RARE(turn % 11))
        sink = sum + 3;
    return sum ^ turn;
}

int main(void)
{
    unsigned sum = 1;
    for (unsigned turn = 0; turn < 20000000; turn++)
        sum = steady(churn(step(sum, turn)));
    printf("%u\n", sum);
    return 0;
}
