// explained: a quarter of a second of calls and branches whose proportions are known. With
// -DLIBRARY it is the library that it calls. x86-64 only.
#ifdef LIBRARY

static volatile long sum;

void through_plt(long value)
{
    sum += value;
}

void through_got(long value)
{
    sum -= value;
}

void through_pointer(long value)
{
    sum ^= value;
}

#else

#include "explained.h"
#include "spin.h"

void through_plt(long value);
__attribute__((noplt)) void through_got(long value); // NOLINT(clang-diagnostic-unknown-attributes)
void through_pointer(long value);
void has_data(void), jumps_blindly(void);

// BOLT can decode neither the end of the first, nor where the second goes.
__asm__(".text\n"
        ".type has_data, @function\n"
        "has_data: ret\n"
        ".byte 6, 7\n"
        ".size has_data, . - has_data\n"
        ".type jumps_blindly, @function\n"
        "jumps_blindly: lea 1f(%rip), %rax\n"
        "add $0, %rax\n"
        "jmp *%rax\n"
        "1: ret\n"
        ".size jumps_blindly, . - jumps_blindly\n");

static volatile long total;
static void (*volatile pointer)(long) = through_pointer;

__attribute__((noinline)) void never_called(void)
{
    total = 0;
}

// The hints are wrong, so that BOLT has taken branches to save.
__attribute__((noinline)) static void step(long turn)
{
    if (__builtin_expect(turn % 4 != 0, 0)) {
        total += scramble(turn); // </script><img src=x> three turns in four
        through_plt(turn);
    }
    if (__builtin_expect(turn < 0, 1))
        never_called();
    through_got(turn);
    pointer(turn);
    total++;
}

int main(void)
{
    for (long end = thread_milliseconds() + 250; thread_milliseconds() < end;) {
        for (long turn = 0; turn < 100000; turn++) {
            step(turn);
            has_data();
            jumps_blindly();
        }
    }
}

#endif
