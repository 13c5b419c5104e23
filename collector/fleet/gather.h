// Adds up trees of pieces, each piece once, in memory that does not grow with their number.
#pragma once

#include "aggregator/formats/piece.h"

// All zeros is an empty one.
struct gathering {
    struct provenance provenance; // of the files of which anything was taken
    uint64_t files, doubles, damaged;
    uint64_t compacted_files;
};

// A file that cannot be used is named in `warnings` and passed over. Each binary gets its own
// provenance. The sum depends on neither the order of the files nor `threads`.
void gather_pieces(const string_list *roots, const struct piece_filter *filter, size_t threads,
                   struct profile *sum, struct gathering *gathering, string_list *warnings);
