// Preloaded, it strikes at the SABOTAGE_STEP'th step of a program. With SABOTAGE_FILE, the steps
// are reads and mappings of that file, which is then cut to a page. Without, they are the calls
// that write an output, and the program is killed.
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool is_time_to_strike(void)
{
    static long steps;
    return ++steps == strtol(getenv("SABOTAGE_STEP") ?: "0", NULL, 10);
}

static void after_reading(int fd)
{
    const char *path = getenv("SABOTAGE_FILE");
    struct stat victim, status;
    if (path && stat(path, &victim) == 0 && fstat(fd, &status) == 0 &&
        status.st_ino == victim.st_ino && status.st_dev == victim.st_dev && is_time_to_strike() &&
        truncate(path, 4096) < 0)
        abort();
}

static void before_writing(void)
{
    if (!getenv("SABOTAGE_FILE") && is_time_to_strike())
        raise(SIGKILL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    ssize_t got = REAL(pread)(fd, bytes, size, offset);
    after_reading(fd);
    return got;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *mapped = REAL(mmap)(address, size, protection, flags, fd, offset);
    if (fd >= 0)
        after_reading(fd);
    return mapped;
}

int fflush(FILE *stream)
{
    before_writing();
    return REAL(fflush)(stream);
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    before_writing();
    return REAL(renameat)(from_directory, from, to_directory, to);
}

int unlinkat(int directory, const char *name, int flags)
{
    before_writing();
    return REAL(unlinkat)(directory, name, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
