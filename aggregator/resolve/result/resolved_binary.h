// Works out all that the writers need of one binary, and notes in its result what was found.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"
#include "aggregator/resolve/edges.h"
#include "aggregator/resolve/result/result.h"

struct resolved_binary {
    struct stat file_status; // of the binary, when we began to read it
    struct linked_profile linked;
    edge_list edges;
    struct source_profile source; // after resolved_binary_find_lines()
};

// Fills a zeroed one. False, with the result's `problem` set, if there is nothing to go on. Needs
// resolved_binary_deinit() even so.
bool resolved_binary_init(struct resolved_binary *resolved, struct binary_result *result,
                          const string_list *debug_directories, size_t threads);
void resolved_binary_deinit(struct resolved_binary *resolved);

// Counts by source position for the reader in `options`, or says why that would be wrong.
MUST_USE struct error *resolved_binary_find_lines(struct resolved_binary *resolved,
                                                  struct binary_result *result,
                                                  struct compiler_options options);
