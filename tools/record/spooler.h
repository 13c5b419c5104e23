// Turns a recording's counts into labelled pieces, and keeps the metrics.
#pragma once

#include "aggregator/count/aggregator.h"
#include "tools/record/metrics.h"
#include "tools/record/options.h"
#include "tools/record/tenants.h"
#include "tools/record/usage.h"

// Shared among the processes of one recorder, of which one is at work at a time.
struct spooler_state {
    struct metrics metrics;
    uint64_t next_piece;
};

struct spooler {
    const struct spool_options *options;
    struct spool spool;
    int metrics_directory;
    char *metrics_path;
    uint64_t stream;
    struct spooler_state *state;
    string_list labels; // of the host
    struct pods pods;
    string_list selected; // the directories of the cgroups that are being recorded
    usage_list usages;    // theirs
    struct tenants tenants;
    struct event_sink counting; // what spooler_begin() passes events on to
    bool has_said_none;         // that nothing is selected
    uint64_t cpu_ms;            // of this process, as far as the metrics have it
};

// Needs spooler_close() even after a failure.
MUST_USE struct error *spooler_open(struct spooler *spooler, const struct spool_options *options);
void spooler_close(struct spooler *spooler);

// Has the aggregator keep apart the counts that a binary has in different cgroups. Events must then
// go to the result, and not straight to it.
struct event_sink spooler_begin(struct spooler *spooler, struct aggregator *aggregator);
// Moves the counts of `live`, which are those of the last `recorded_ms`, into a piece. If that
// cannot be written it says so, returns false, and leaves them for the next.
bool spooler_write(struct spooler *spooler, struct profile *live, struct worth worth,
                   uint64_t recorded_ms);
// Brings the file of metrics up to date.
void spooler_report(struct spooler *spooler);

// Sets `selected` to what the options select now.
void spooler_select(struct spooler *spooler);
// Whether a cgroup should be recorded that is not, or a live one no longer should.
bool spooler_selection_is_stale(struct spooler *spooler);
