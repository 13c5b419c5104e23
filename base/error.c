#include "base/error.h"

#include "base/memory.h"

#include <string.h>

static struct error *error_with(int code, char *message)
{
    struct error *error = xcalloc(1, sizeof *error);
    error->code = code;
    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    return error_with(0, TAKE(text));
}

struct error *error_errno(int code, const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    return error_with(code, xasprintf("%s: %s", text, strerror(code)));
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (error) {
        FORMAT_ARGUMENTS(text, format);
        AUTO_FREE char *old = error->message;
        error->message = xasprintf("%s%s", text, old);
    }
    return error;
}

struct error *error_append(struct error *error, const char *format, ...)
{
    if (error) {
        FORMAT_ARGUMENTS(text, format);
        AUTO_FREE char *old = error->message;
        error->message = xasprintf("%s%s", old, text);
    }
    return error;
}

struct error *error_first(struct error *earlier, struct error *later)
{
    if (!earlier)
        return later;
    error_free(later);
    return earlier;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
