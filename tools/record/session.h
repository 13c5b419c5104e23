// One recording, from opening its target to its last sample.
#pragma once

#include "collector/perf/control.h"
#include "collector/perf/kernel/kernel_code.h"
#include "collector/perf_writer/perf_writer.h"
#include "collector/process/launch.h"
#include "tools/record/options.h"

// Set `options` and zero the rest.
struct session {
    const struct options *options;
    struct launch launch; // if there is a command
    int signals;          // a descriptor to poll for signals; 0 until it is open
    struct target target;
    struct kernel_code kernel;
    struct source *source;
    struct control *control;      // may be NULL
    struct perf_writer perf_data; // open if asked for
    struct claim perf_data_claim;
    uint64_t samples; // that this run used, once it is over
    struct run_description run;
    struct publication publication;
};

// The command, if any, is left waiting before its exec.
MUST_USE struct error *session_open(struct session *session);
// Counts into the empty `profile`, writing snapshots as asked, until something ends the recording.
// The target is then left alone, though the command may still be running.
void session_collect(struct session *session, struct profile *profile);
void session_await_command(struct session *session);
void session_deinit(struct session *session);
