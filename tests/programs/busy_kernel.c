// busy_kernel MILLISECONDS MODE [PATH]: spends its time in one part of the kernel.
#include "spin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
    static char bytes[1 << 16];
    struct stat status;
    if (argc < 3)
        return 2;
    for (long end = thread_milliseconds() + strtol(argv[1], NULL, 10);
         thread_milliseconds() < end;) {
        if (strcmp(argv[2], "random") == 0 && getrandom(bytes, sizeof bytes, GRND_INSECURE) < 0)
            return 1;
        for (int i = 0; strcmp(argv[2], "stat") == 0 && i < 100; i++) {
            if (argc < 4 || stat(argv[3], &status) < 0)
                return 1;
        }
    }
    return 0;
}
