// Reads BOLT's pre-aggregated text, a line at a time.
#pragma once

#include "aggregator/model/profile.h"

// Set the first two fields and zero the rest.
struct preagg_reader {
    struct profile *profile;
    const struct elf_image *image;
    uint64_t worth; // by the latest notes, if the text is one of ours
    double weight;
};

// Whether the line is clearly meant as pre-aggregated text, even if it is malformed.
bool preagg_recognises(const char *line);
// Addresses are link addresses of `image`, unless they are marked as another file's.
MUST_USE struct error *preagg_add_line(struct preagg_reader *reader, char *line);
// Counts what lies in `binary` of a record, and the rest as dropped. Its counts must be above 0.
void preagg_add_trace(struct profile *profile, struct binary *binary, struct trace trace);
