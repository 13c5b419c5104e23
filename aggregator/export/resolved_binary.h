// Works out all that the writers need of one binary, and notes in its result what was found.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/formats/result.h"
#include "aggregator/resolve/compilers/build.h"

// Fills a zeroed one. False, with the result's `problem` set, if there is nothing to go on. Needs
// resolved_binary_deinit() even so.
bool resolved_binary_init(struct resolved_binary *resolved, struct binary_result *result,
                          const string_list *debug_directories, size_t threads);
void resolved_binary_deinit(struct resolved_binary *resolved);

// Makes it ready for that format's writer, or says why the format would be wrong for the binary.
// The format sets the reader in `options`.
MUST_USE struct error *resolved_binary_prepare(struct resolved_binary *resolved,
                                               const struct format *format,
                                               struct binary_result *result,
                                               struct compiler_options options);
