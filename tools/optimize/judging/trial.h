// Runs one of the user's commands with one version of the program, and checks what it did.
#pragma once

#include "tools/optimize/judging/transcript.h"
#include "tools/optimize/running/input_replay.h"
#include "tools/optimize/running/substitution.h"

enum {
    STREAMS = 2 // standard output and error
};

// What the runs of all commands share.
struct trial_setting {
    const char *scratch; // a directory that is removed at the end
    const char *logs;    // a directory that is kept
    struct input_replay *replay;
    const string_list *compared_files; // that the commands write
    const regex_t *ignored_lines;      // may be NULL
    int exit_status;                   // that a good run has
};

// A command, and what its runs have shown so far.
struct workload {
    const struct trial_setting *setting;
    char *const *argv;
    const char *title; // "the command" or "the test"
    bool takes_input;  // our standard input
    uint64_t runs_left;
    double seconds; // of the original's longest run
    // Of standard output, standard error, and then each compared file.
    VECTOR(struct expectation) expectations;
};

void workload_deinit(struct workload *workload);
const char *workload_output_name(const struct workload *workload, size_t index);

// The two versions that are compared.
struct contest {
    const struct variant *original, *candidate;
};

enum trial_order {
    ORIGINAL_FIRST,
    CANDIDATE_FIRST,
    BOTH_AT_ONCE, // on one CPU
};

// All zeros before trial_run_pair().
struct trial_pair {
    struct child original, candidate;
    // How the candidate went wrong, as what follows its title in a sentence; NULL if it did not.
    char *failure;
};

// Runs each once, which takes two of `runs_left`. If the outputs differ, it runs the original a few
// more times, to see whether its own output varies in that way. A failure of the original is an
// error. `used`, if not NULL, gets the candidate's files that were opened.
MUST_USE struct error *trial_run_pair(struct workload *workload, struct contest contest,
                                      enum trial_order order, struct trial_pair *pair,
                                      string_list *used);
void trial_pair_deinit(struct trial_pair *pair);

// The two halves of a pair, for an original that will be gone when the candidate is there.
MUST_USE struct error *trial_learn(struct workload *workload, const struct variant *original);
MUST_USE struct error *trial_check(struct workload *workload, const struct variant *candidate,
                                   struct trial_pair *pair);
