// The command line of p2b-convert, which is perf2bolt's, llvm-profgen's and a little more.
#pragma once

#include "aggregator/formats/format.h"
#include "aggregator/resolve/compilers/source_keys.h"
#include "tools/common/inputs.h"

struct listing_options {
    bool is_wanted, source_locations, canonical_names;
    string_list functions; // all, if none is named
};

struct options {
    string_list paths;
    struct input_options input;
    const char *output, *summary, *heatmap;
    const char *compacted; // the directory of --compact
    const char *yaml;      // where that format goes, if not by `output`
    format_set formats;
    bool writes_raw;          // a .p2b
    bool writes_unsymbolized; // in place of the LLVM profile
    struct compiler_options compiler;
    struct listing_options listing;
    bool show_density, quiet;
};

// Fills zeroed options, which need options_deinit() even after a failure.
MUST_USE struct error *options_parse(struct options *options, char **argv);
void options_deinit(struct options *options);
