// A piece holds what one recorder counted in one interval; a compacted file holds the sum of many.
// docs/formats.md gives the layout. Files of every released version must stay readable.
#pragma once

#include "aggregator/model/profile.h"
#include "base/byte_buffer.h"

#define PIECE_MAGIC "P2BPIECE"
#define PIECE_EXTENSION ".piece"
#define COMPACTED_EXTENSION ".pieces"

// A recorder takes a random stream, and numbers its pieces from 0.
struct piece_run {
    uint64_t stream, first, count;
};

// The counts of one binary under one set of labels. The first part of a file has no binary and no
// labels, but the counters of all.
struct piece_part {
    string_list labels;
    struct provenance provenance;
    struct profile profile;
};

// All zeros is an empty one.
struct piece_file {
    VECTOR(struct piece_run) runs;
    VECTOR(struct piece_part) parts;
};

// Which binaries' parts to read. All zeros is every part.
struct piece_filter {
    uint64_t since, until; // in seconds since 1970; a part need only reach into that time
    string_list labels;    // patterns
    // If there are any, a binary must have one of these.
    string_list names, build_ids;
};

// What can be told from the first bytes, before the file is checked.
struct piece_heading {
    uint64_t start, pieces;
};

// `out` must be empty.
void piece_encode(byte_buffer *out, const struct piece_file *file);
// `file` must be empty, and needs piece_file_clear() even after a failure.
MUST_USE struct error *piece_read(const char *path, const struct piece_filter *filter,
                                  struct piece_file *file);
// False if it is no piece.
bool piece_read_heading(const char *path, struct piece_heading *heading);
void piece_file_clear(struct piece_file *file);
void piece_filter_deinit(struct piece_filter *filter);
