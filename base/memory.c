#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int out_of_memory_status = 1;

void out_of_memory(void)
{
    fprintf(stderr,
            "%s: error: out of memory; raise the limit on it (ulimit -v), or set --max-memory "
            "below that\n",
            program_invocation_short_name);
    _exit(out_of_memory_status);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    return TAKE(text);
}
