// What only AArch64 has: data within code, veneers, jump tables, and signed return addresses.
#include <stdio.h>
#include <stdlib.h>

// Its data would decode as jumps into the middle of its blocks.
long with_data(long rounds);
__asm__(".text\n.global with_data\n.type with_data, %function\n"
        "with_data:\n"
        "   mov x1, 0\n"
        "   b 1f\n"
        "0: .word 0x14000003, 0x14000005\n"
        "1: ldr w2, 0b\n"
        "   add x1, x1, x2\n"
        "   tbz x0, 0, 2f\n"
        "   add x1, x1, 1\n"
        "   add x1, x1, 1\n"
        "2: subs x0, x0, 1\n"
        "   b.ne 1b\n"
        "   mov x0, x1\n"
        "   ret\n"
        ".size with_data, . - with_data\n");

static volatile long total;

__attribute__((noinline)) static void nearby(long value)
{
    if (value % 5 == 0)
        total = total + labs(value);
}

// The tests link it out of a call's reach.
__attribute__((noinline, section(".far"))) void far_away(long value)
{
    for (long i = 0; i < value % 4; i++)
        nearby(value + i);
}

// Only the jump table says that a block starts at each case, and BOLT does not read it.
__attribute__((noinline)) void falls_through(long value)
{
#define CASE(n)                                                                                    \
    case n:                                                                                        \
        total = total / (n) + value;                                                               \
        __attribute__((fallthrough))
#define FOUR_CASES(n)                                                                              \
    CASE(n);                                                                                       \
    CASE((n) + 1);                                                                                 \
    CASE((n) + 2);                                                                                 \
    CASE((n) + 3)
    switch (value % 20) {
        FOUR_CASES(2);
        FOUR_CASES(6);
        FOUR_CASES(10);
        FOUR_CASES(14);
    default:
        total = total % 1000;
    }
}

int main(void)
{
    for (long i = 1; i < 40; i++) {
        falls_through(3 + i % 17); // a trace cannot show a jump to the next instruction
        total = total + with_data(i);
        far_away(i);
    }
    printf("%ld\n", total);
    return 0;
}
