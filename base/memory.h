// Allocation that cannot fail (the process ends with a message instead), and scope guards.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

// What the process then exits with; 1 unless a program sets another.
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

// Hand a guarded pointer or descriptor on, so that the guard leaves it alone.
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
