// The command line of p2b-optimize.
#pragma once

#include "tools/common/fleet_inputs.h"

#include <regex.h>
#include <stdbool.h>
#include <stdint.h>

struct options {
    char **command; // NULL only with `profile`
    string_list binaries;
    const char *output, *profile, *build, *test, *keep, *page, *bolt;
    string_list search_directories, record_options, bolt_options, compared_files;
    struct fleet_choice fleet;
    uint64_t runs; // of `command`
    uint64_t train_ns, measure_ns;
    int exit_status;
    bool ignores_lines;
    regex_t ignored_lines;
    bool requires_gain;
    double required_gain; // percent
    bool races, skips_timing, json, quiet;
};

// The options need options_deinit() even after a failure.
MUST_USE struct error *options_parse(struct options *options, char **argv);
void options_deinit(struct options *options);
