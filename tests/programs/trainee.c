// A program for the recipes to optimise. With any argument, it runs for half a second of CPU time.
#include <stdio.h>
#include <time.h>

static volatile unsigned sink;

static __attribute__((noinline)) void step(unsigned value)
{
    if (value % 64 == 0)
        sink += value / 3;
    else if (value % 3)
        sink ^= value;
    else
        sink = sink * 5 + sink / 7;
}

int main(int argc, char **argv)
{
    (void)argv;
    while (clock() < CLOCKS_PER_SEC / (argc > 1 ? 2 : 10)) {
        for (unsigned i = 0; i < 1000000; i++)
            step(i);
    }
    puts("done");
}
