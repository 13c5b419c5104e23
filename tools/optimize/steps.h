// The outcome of one step that makes a new version, and of all of them together.
#pragma once

#include "tools/optimize/job.h"

// These are the exit statuses, besides 1.
enum outcome {
    OUTCOME_GOOD = 0,
    OUTCOME_FAILED_CHECK = 2,
    OUTCOME_TOO_SLOW = 3,
};

struct step {
    const char *name;     // in the report
    enum outcome outcome; // the new version is kept only if that is good
    struct verdict verdict;
};

// Checks the new version, and times it if it passes.
MUST_USE struct error *step_judge(struct step *step, struct job *job, struct contest contest);
// Says how it went, under that heading, and adds it to the report.
void step_report(const struct step *step, struct job *job, const char *heading);
void step_deinit(struct step *step);
