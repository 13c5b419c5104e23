// One recording, from opening its target to its last sample.
#pragma once

#include "collector/perf/control.h"
#include "collector/perf/kernel/kernel_code.h"
#include "collector/perf_writer/perf_writer.h"
#include "collector/process/launch.h"
#include "tools/record/spooler.h"

// Set `options` and zero the rest. With --spool set `spooler` too, and perhaps `signals` and
// `target`.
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
    struct spooler *spooler;
    bool has_lost_counts; // as the last piece could not be written
};

// For options that attach.
MUST_USE struct error *session_open_target(const struct options *options, struct target *target);
// The command, if any, is left waiting before its exec.
MUST_USE struct error *session_open(struct session *session);
// Counts into the empty `profile`, writing snapshots as asked, until something ends the recording.
// The target is then left alone, though the command may still be running.
void session_collect(struct session *session, struct profile *profile);
void session_await_command(struct session *session);
void session_deinit(struct session *session);
