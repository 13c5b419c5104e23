// Works out all that the writers need of one binary, and notes in its result what was found.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/formats/result.h"

// All zeros before study_binary().
struct study {
    struct linked_profile linked;
    edge_list edges;
};

// False, with the result's `problem` set, if there is nothing to go on. Needs study_deinit() even
// so.
bool study_binary(struct study *study, struct binary_result *result,
                  const string_list *debug_directories);
void study_deinit(struct study *study);

// Why that format would be wrong for the binary, or NULL.
const char *study_objection(const struct study *study, const struct format *format);
