// Works out all that the writers need of one binary, and notes in its result what was found.
#pragma once

#include "aggregator/compilers/build.h"
#include "aggregator/formats/format.h"
#include "aggregator/formats/result.h"

// Fills a zeroed study. False, with the result's `problem` set, if there is nothing to go on. Needs
// study_deinit() even so.
bool study_binary(struct study *study, struct binary_result *result,
                  const string_list *debug_directories, size_t threads);
void study_deinit(struct study *study);

// Makes it ready for that format's writer, or says why the format would be wrong for the binary.
// The format sets the reader in `options`.
MUST_USE struct error *study_prepare(struct study *study, const struct format *format,
                                     struct binary_result *result, struct compiler_options options);
