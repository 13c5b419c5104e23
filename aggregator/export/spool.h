// A directory of pieces that another program takes away. That program need not be trusted: no link
// in the directory is followed.
#pragma once

#include "aggregator/formats/piece.h"

struct spool {
    const char *path;
    int directory;
    uint64_t limit; // bytes
};

struct spool_contents {
    uint64_t pieces, bytes;
    uint64_t dropped; // just now
};

// Makes the directory if need be.
MUST_USE struct error *spool_open(struct spool *spool, const char *path, uint64_t limit);
void spool_close(struct spool *spool);
// Removes the oldest pieces until `room` more bytes would fit.
struct spool_contents spool_trim(const struct spool *spool, uint64_t room);
// The piece appears whole or not at all. `contents` is set even after a failure.
MUST_USE struct error *spool_add(const struct spool *spool, const struct piece_file *piece,
                                 struct spool_contents *contents);
