// What a spooling recorder has done since it started, in Prometheus's text format.
#pragma once

#include "aggregator/export/spool.h"
#include "collector/source/source.h"

struct metrics {
    uint64_t pieces_written, pieces_dropped, failures;
    uint64_t samples, branches, records_lost, calls_cut_short;
    uint64_t recorded_ms, cpu_ms;
    uint64_t last_piece_at, pods_written_at; // in seconds since 1970
    uint64_t selected_cgroups;
    struct spool_contents spool;
    enum source_kind source; // SOURCE_AUTO until one has opened
};

// Replaces the file `name` in that directory whole. `path` is for messages.
MUST_USE struct error *metrics_write(const struct metrics *metrics, int directory, const char *name,
                                     const char *path);
