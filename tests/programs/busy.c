// busy [rare]: branches in many ways for a quarter of a second; with an argument, in some more.
#include "spin.h"

#include <stdlib.h>

static volatile unsigned long total;

__attribute__((noinline)) void rare_path(unsigned long value)
{
    total += value % 3 ? 1 : 5;
}

__attribute__((noinline)) static void classify(unsigned long value, int with_rare)
{
    if (value & 1)
        total += 3;
    if (with_rare && value & 16)
        rare_path(value);
    for (unsigned long i = 0; i < (value >> 5 & 3); i++)
        total ^= i;
    if (value % 7 == 0)
        total = 0;
    if (value % 5 == 0)
        total *= 3;
}

static int by_value(const void *left, const void *right)
{
    if (*(const int *)left < *(const int *)right)
        return -1;
    total++;
    return *(const int *)left > *(const int *)right;
}

int main(int argc, char **argv)
{
    (void)argv;
    unsigned long state = 1;
    for (long end = thread_milliseconds() + 250; thread_milliseconds() < end;) {
        int values[8] = {0};
        for (int i = 0; i < 20000; i++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            classify(state >> 40, argc > 1);
            values[i % 8] = (int)(state >> 50);
            if (i % 64 == 0)
                qsort(values, 8, sizeof *values, by_value);
        }
    }
    return 0;
}
