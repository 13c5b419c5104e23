// The formats that can be written for each binary.
#pragma once

#include "aggregator/analysis/edges.h"

#include <stdio.h>

enum {
    FORMAT_FDATA = 1 << 0,
    FORMAT_PREAGG = 1 << 1,
};

// A union of FORMAT_* bits.
typedef unsigned format_set;

struct format {
    format_set bit;
    const char *name; // on the command line
    const char *extension;
    void (*write)(FILE *out, struct linked_profile *linked, const edge_list *edges);
};

// Ends with a zeroed entry.
extern const struct format FORMATS[];

// NULL if the name has none of our extensions.
const struct format *format_of_file(const char *name);
// Parses names separated by commas.
MUST_USE struct error *format_set_parse(const char *list, format_set *set);
