#include "aggregator/export/export.h"

static struct error *prepare(const struct format *format, struct resolved_binary *resolved,
                             struct binary_result *result, struct compiler_options options)
{
    const char *objection = format->objection ? format->objection(resolved) : NULL;
    if (objection)
        return error_new("%s", objection);
    options.reader = format->compiler;
    return format->compiler ? resolved_binary_find_lines(resolved, result, options) : NULL;
}

struct error *export_binary(struct resolved_binary *resolved, struct binary_result *result,
                            format_set formats, struct compiler_options options,
                            struct destination destination)
{
    struct error *error = NULL;
    AUTO_ERROR struct error *problem = NULL;
    format_each (format, formats) {
        struct error *objection = prepare(format, resolved, result, options);
        if (!objection)
            error = error_first(error,
                                destination.write(destination.context, format, resolved, result));
        problem = error_first(problem, objection);
    }
    if (error || problem)
        result->problem = xstrdup((error ?: problem)->message);
    return error;
}
