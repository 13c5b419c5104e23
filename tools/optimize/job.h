// What all steps of one p2b-optimize share.
#pragma once

#include "aggregator/export/publish.h"
#include "tools/optimize/judging/verdict.h"
#include "tools/optimize/options.h"

struct bolt_program {
    char *path;
    int version;
};

// Set `options` and zero the rest.
struct job {
    const struct options *options;
    struct bolt_program bolt;
    string_list named; // the real paths of --binary
    char *program;     // the real path of the command's own file, if it is one to optimise
    char *scratch;     // a directory that is removed at the end
    char *logs;        // an absolute path within the directory of --keep
    struct publish_options publishing;
    struct publication publication; // of the profile, into that directory

    uint64_t training_started_at; // by the file system's clock
    struct input_replay replay;
    struct trial_setting setting;
    char *test_argv[4];
    struct workload command, test; // either has no `argv` if it was not given
    struct judging_plan plan;

    json_t *report; // docs/formats.md lists its fields
};

// Makes the directories, and prepares the commands.
MUST_USE struct error *job_open(struct job *job);
void job_deinit(struct job *job);

// Appends to the report's list of that name, and takes over `row`.
void job_report(struct job *job, const char *list, json_t *row);
// A new string: the path as the user would type it.
char *job_shown_path(const char *path);
