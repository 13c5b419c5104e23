// Reads BOLT's pre-aggregated text, a line at a time.
#pragma once

#include "aggregator/profile.h"

// Whether the line is surely of this format, right or wrong.
bool preagg_recognises(const char *line);
// Addresses are link addresses of `image`, unless they are marked as another file's.
MUST_USE struct error *preagg_add_line(struct profile *profile, const struct elf_image *image,
                                       char *line);
// Counts what lies in `binary` of one record, and accounts for the rest. `count` is above 0.
void preagg_add_trace(struct profile *profile, struct binary *binary, struct trace_key key,
                      uint64_t count, uint64_t mispredicts);
