// What only AArch64 has: data within code, veneers, and signed return addresses.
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

int main(void)
{
    for (long i = 1; i < 40; i++) {
        total = total + with_data(i);
        far_away(i);
    }
    printf("%ld\n", total);
    return 0;
}
