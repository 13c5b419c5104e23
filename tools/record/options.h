// The command line of p2b-record.
#pragma once

#include "aggregator/export/publish.h"
#include "collector/source/source.h"
#include "tools/record/spool_options.h"

struct options {
    char **command; // the program to record; with another target, it sets the duration
    pid_list pids;
    char *cgroup;
    bool all, with_children;
    bool kernel;
    const char *vmlinux, *perf_data;
    uint64_t duration_ns, snapshot_interval_ns; // 0 for none
    bool until_enough;
    size_t max_memory;
    struct source_options source;
    struct publish_options output;
    struct spool_options spool;
    bool quiet, check, deep, json;
};

// The options need options_deinit() even after a failure.
MUST_USE struct error *options_parse(struct options *options, char **argv);
void options_deinit(struct options *options);

static inline bool options_attach(const struct options *options)
{
    return options->pids.count || options->cgroup || options->all;
}

// An option that was given but means nothing to that kind of source, or NULL.
const char *options_unused_by(const struct options *options, enum source_kind kind);
