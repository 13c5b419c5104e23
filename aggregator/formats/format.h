// The formats that can be written for each binary.
#pragma once

#include "aggregator/resolve/compilers/records.h"
#include "aggregator/resolve/edges.h"

#include <stdio.h>

enum {
    FORMAT_FDATA = 1 << 0,
    FORMAT_PREAGG = 1 << 1,
    FORMAT_LLVM = 1 << 2,
    FORMAT_GCC = 1 << 3,
    FORMATS_FOR_COMPILERS = FORMAT_LLVM | FORMAT_GCC,
};

// A union of FORMAT_* bits.
typedef unsigned format_set;

// What the writers go by. `source` is filled for a compiler's format only.
struct resolved_binary {
    struct stat file_status; // of the binary, when we began to read it
    struct linked_profile linked;
    edge_list edges;
    struct source_profile source;
};

struct format {
    format_set bit;
    const char *name; // on the command line
    const char *extension;
    void (*write)(FILE *out, struct resolved_binary *resolved);
};

// Ends with a zeroed entry.
extern const struct format FORMATS[];

// NULL if the name has none of our extensions.
const struct format *format_of_file(const char *name);
// Parses names separated by commas.
MUST_USE struct error *format_set_parse(const char *list, format_set *set);
format_set format_set_of_files(const string_list *names);
