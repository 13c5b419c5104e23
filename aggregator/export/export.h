// The one loop over the formats of a binary, whatever command wants them and wherever they go.
#pragma once

#include "aggregator/formats/format.h"

struct destination {
    // Calls format_write(), and if that succeeds adds the file to the result's `files`.
    struct error *(*write)(const void *context, const struct format *format,
                           struct format_input *input);
    const void *context;
};

// Tries every format, even after a failure, and returns the first write error. The result's
// `problem` becomes that error, or else the first reason why a format does not suit the binary.
// `options.reader` is ignored: each format sets it.
MUST_USE struct error *export_binary(struct resolved_binary *resolved, struct binary_result *result,
                                     format_set formats, struct compiler_options options,
                                     struct destination destination);
