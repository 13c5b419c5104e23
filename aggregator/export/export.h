// The one loop over the formats of a binary, whatever command wants them and wherever they go.
#pragma once

#include "aggregator/formats/format.h"

struct destination {
    // Has the format write its file, and adds that to the result's `files`.
    struct error *(*write)(const void *context, const struct format *format,
                           struct resolved_binary *resolved, struct binary_result *result);
    const void *context;
};

// Each format is tried whatever became of the others. The first failure to write is returned. That,
// or else the first reason why a format would be wrong for the binary, becomes the result's
// `problem`. Each format sets the reader in `options`.
MUST_USE struct error *export_binary(struct resolved_binary *resolved, struct binary_result *result,
                                     format_set formats, struct compiler_options options,
                                     struct destination destination);
