// The command line of p2b-record.
#pragma once

#include "aggregator/output/publish.h"
#include "collector/source.h"

struct options {
    char **command;
    struct source_options source;
    struct publish_options output;
    bool quiet, check;
};

// Exits on --help, --version and bad usage.
void options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

// An option that was given but means nothing to that kind of source, or NULL.
const char *options_unused_by(const struct options *options, enum source_kind kind);
