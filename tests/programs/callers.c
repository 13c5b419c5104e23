// What `work` does depends on who calls it, so a wrong context shows as a line that cannot have
// run.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef OUTLINED
#define OUTLINED __attribute__((noinline))
#endif
#ifndef OUTLINED_WORK
#define OUTLINED_WORK
#endif

static volatile long sink;

// Saves no register, and so has no frame of its own.
OUTLINED OUTLINED_WORK void work(int is_left, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        if (is_left)
            sink += i; // line 4 of it
        else
            sink = sink * 3 / (i + 1); // line 6
    }
}

static inline __attribute__((always_inline)) void inlined(int is_left, int rounds)
{
    work(is_left, rounds);
    sink++;
}

OUTLINED void left(int rounds)
{
    inlined(1, rounds);
}

OUTLINED void right(int rounds)
{
    inlined(0, rounds);
    sink--;
}

OUTLINED void hop(int rounds)
{
    sink++;
    left(rounds);
}

// NOLINTNEXTLINE(misc-no-recursion)
OUTLINED void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        right(30);
    sink++;
}

static int compare(const void *a, const void *b)
{
#ifdef ENDS_IN_LIBRARY
    sink++;
    return strcmp(a, b);
#else
    int order = strcmp(a, b);
    return order + (int)(sink & 0);
#endif
}

OUTLINED void sort(unsigned seed)
{
    char words[12][4] = {{0}};
    for (unsigned i = 0; i < 12; i++)
        words[i][0] = (char)('a' + (seed + i * 7) % 26);
    qsort(words, 12, sizeof *words, compare);
    sink += words[0][0];
}

static void (*volatile const steps[])(int) = {left, left, left, right};

// callers [ROUNDS [LENGTH]]
int main(int argc, char **argv)
{
    int length = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 20;
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 300000; round > 0; round--) {
        steps[round % 4](length);
        hop(10);
        recurse((int)(round % 9));
        sort((unsigned)round);
    }
    puts("done");
    return 0;
}
