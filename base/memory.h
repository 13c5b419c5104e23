// Allocation that cannot fail (the process ends with a message instead), and scope guards.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

// The exit status of out_of_memory(); 1 unless the program sets another.
extern int out_of_memory_status;
_Noreturn void out_of_memory(void);

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL __attribute__((format(printf, 1, 2))) char *xasprintf(const char *format, ...);
NEVER_NULL __attribute__((format(printf, 1, 0))) char *xvasprintf(const char *format,
                                                                  va_list arguments);

static inline void cleanup_free(void *variable)
{
    free(*(void **)variable);
}

static inline void cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_CLOSE AUTO(cleanup_close)

// In a printf-like function: declares `text`, the formatted arguments, freed at the end of scope.
#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    AUTO_FREE char *text = xvasprintf(format, arguments);                                          \
    va_end(arguments)

// Moves a pointer or descriptor out of an AUTO variable, which then has nothing to clean up.
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __auto_type taken = (pointer);                                                             \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
