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
    struct format_input input = {resolved, result, .options = options};
    format_each (format, formats) {
        struct error *objection = prepare(format, resolved, result, options);
        if (!objection)
            error = error_first(error, destination.write(destination.context, format, &input));
        input.objection = error_first(input.objection, objection);
    }
    if (error || input.objection)
        result->problem = xstrdup((error ?: input.objection)->message);
    error_free(input.objection);
    return error;
}
