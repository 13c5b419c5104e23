// A program for p2b-optimize. It prints a checksum of its work and of its standard input. Half of
// the work is in a part that -DLIBRARY builds alone, and that -DUSES_LIBRARY leaves out.
// The other macros make the versions that a faulty or a miraculous optimiser might write.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef SALT
#define SALT 0
#endif
#ifndef NAP_MS
#define NAP_MS 0
#endif
#ifndef AT_END
#define AT_END
#endif

static inline unsigned churn(unsigned sum, unsigned turns)
{
    for (unsigned i = 0; i < turns; i++) {
        if (i % 64 == 0)
            sum += i / (sum | 3);
        else if (i % 4)
            sum ^= i;
        else
            sum = sum * 5 + sum / 7;
    }
    return sum + SALT;
}

unsigned library_work(unsigned sum, unsigned turns);

#ifndef USES_LIBRARY
__attribute__((noinline)) unsigned library_work(unsigned sum, unsigned turns)
{
    return churn(sum, turns);
}
#endif

#ifndef LIBRARY
__attribute__((noinline)) static unsigned own_work(unsigned sum, unsigned turns)
{
    return churn(sum + 1, turns);
}

// The argument is the work, in thousands of turns.
int main(int argc, char **argv)
{
    unsigned sum = 0;
    for (int byte; (byte = getchar()) != EOF;)
        sum = sum * 31 + (unsigned)byte;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 20000; left > 0; left--)
        sum = library_work(own_work(sum, 500), 500);
    usleep(NAP_MS * 1000);
    printf("%u\n", sum);
    fflush(stdout);
    AT_END;
    return 0;
}
#endif
