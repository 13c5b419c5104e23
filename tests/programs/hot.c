// Spends its time in one function, whose name the build chooses with -DHOT=name.
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef HOT
#define HOT hot_function
#endif
#ifndef PLACEMENT
#define PLACEMENT
#endif

PLACEMENT SPINNER(HOT)

// hot [MILLISECONDS]
int main(int argc, char **argv)
{
    HOT(argc > 1 ? strtol(argv[1], NULL, 10) : 150);
    puts("done");
    return 0;
}
