// The shapes of control flow that C compilers make. Traced from the breakpoint on.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

int twin_entry(int value);
static volatile int sink;
static atomic_int shared;

// shapes_twin.c has a local function of this name too.
static KEEP int helper(int value)
{
    return value % 3 ? value * 5 : value / 2;
}

static KEEP __attribute__((cold)) void rare(int value)
{
    sink += value;
}

static KEEP int with_cold_part(int value)
{
    if (value % 17 == 0) {
        rare(value);
        rare(value + sink);
        value += 3;
    }
    for (int i = 0; i < value % 4; i++)
        sink += i;
    return value + sink;
}

// Cases 2 and 5 are only ever fallen into, so that just the table shows that they start blocks.
static KEEP int with_jump_table(int value)
{
    switch (value) {
    case 0:
        return helper(sink);
    case 1:
        sink += 11;
        __attribute__((fallthrough));
    case 2:
        sink ^= 5;
        break;
    case 3:
        sink *= 3;
        break;
    case 4:
        sink = helper(sink);
        __attribute__((fallthrough));
    case 5:
        sink -= 7;
        break;
    case 6:
        sink >>= 1;
        break;
    default:
        return -1;
    }
    return sink;
}

static KEEP int with_lock(int value)
{
    if (value & 1)
        atomic_fetch_add(&shared, 1);
    sink = value;
    return value;
}

static KEEP int recursive(int depth)
{
    return depth < 2 ? depth : recursive(depth - 1) + recursive(depth - 2);
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(void)
{
    static const int cases[] = {0, 1, 3, 4, 6, 9};
    int (*volatile indirect)(int) = twin_entry;
    int values[40];
    char text[32];
#ifdef __x86_64__
    __asm__ volatile("int3");
#endif
    for (int i = 0; i < 40; i++) {
        values[i] = (helper(i) + with_cold_part(i) + with_jump_table(cases[i % 6]) + with_lock(i) +
                     indirect(i)) %
                    101;
    }
    qsort(values, 40, sizeof *values, compare);
    for (int i = 0; i < 4; i++) {
        snprintf(text, sizeof text, "%d", values[i] + recursive(7));
        sink += (int)strlen(text);
    }
    return 0;
}
