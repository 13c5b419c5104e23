// Preloaded, it holds up the main thread whenever that has opened the memory of a process other
// than DAWDLE_EXCEPT, until that process has gone.
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_awaited(const char *path)
{
    static const char proc[] = "/proc/";
    const char *spared = getenv("DAWDLE_EXCEPT");
    return spared && gettid() == getpid() && strncmp(path, proc, strlen(proc)) == 0 &&
           strcmp(strrchr(path, '/'), "/mem") == 0 &&
           strtol(path + strlen(proc), NULL, 10) != strtol(spared, NULL, 10);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    int fd = openat(AT_FDCWD, path, flags, mode);
    if (fd >= 0 && is_awaited(path)) {
        while (access(path, F_OK) == 0)
            usleep(1000);
        fputs("dawdled\n", stderr);
    }
    return fd;
}
