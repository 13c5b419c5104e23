#include "elf/demangle.h"

#include "base/memory.h"

#include <demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

enum {
    // A name may refer to its own parts, so a short one can stand for gigabytes.
    LONGEST_RESULT = 16 << 10,
};

struct result {
    char text[LONGEST_RESULT];
    size_t length;
    jmp_buf give_up;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref receive, void *context);

static void append(const char *piece, size_t length, void *context)
{
    struct result *result = context;
    if (length > sizeof result->text - result->length)
        longjmp(result->give_up, 1);
    memcpy(result->text + result->length, piece, length);
    result->length += length;
}

static bool try_scheme(demangler *scheme, const char *symbol, struct result *result)
{
    result->length = 0;
    if (setjmp(result->give_up))
        return false;
    return scheme(symbol, DMGL_PARAMS, append, result);
}

char *demangle(const char *symbol)
{
    AUTO_FREE struct result *result = xcalloc(1, sizeof *result);
    // Rust comes first, as its older names are valid in C++ too.
    if (try_scheme(rust_demangle_callback, symbol, result) ||
        try_scheme(cplus_demangle_v3_callback, symbol, result))
        return xstrndup(result->text, result->length);
    return xstrdup(symbol);
}
