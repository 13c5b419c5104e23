// The command line of p2b-convert, which is perf2bolt's and a little more.
#pragma once

#include "aggregator/formats/format.h"
#include "tools/common/inputs.h"

struct options {
    string_list paths;
    struct input_options input;
    const char *output, *summary, *heatmap;
    format_set formats;
    bool writes_raw; // a .p2b
    bool show_density, quiet;
};

// Fills zeroed options, which need options_deinit() even after a failure.
MUST_USE struct error *options_parse(struct options *options, char **argv);
void options_deinit(struct options *options);
