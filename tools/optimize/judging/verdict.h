// Checks and times a new version of the program against the one before it.
#pragma once

#include "tools/optimize/judging/estimate.h"
#include "tools/optimize/judging/trial.h"

#include <jansson.h>

struct judging_plan {
    VECTOR(struct workload *) checked; // each is run with both versions
    struct workload *timed;            // one of those; NULL to time nothing
    double seconds;                    // for timing
    bool races;                        // times them with BOTH_AT_ONCE, by CPU time
};

// All zeros is neither checked nor timed.
struct verdict {
    bool is_checked;
    char *failure;          // as in struct trial_pair
    char *reason_not_timed; // NULL if it was, or if it failed
    size_t pairs;
    struct gain gain;                           // in the time that the plan goes by
    struct gain cpu_gain;                       // in user and system time
    double original_seconds, candidate_seconds; // means
};

// Fails if no workload runs one of the candidate's files, as that would pass unchecked. Does
// nothing if no workload has two runs left.
MUST_USE struct error *verdict_check(struct verdict *verdict, const struct judging_plan *plan,
                                     struct contest contest);
// Call after a check that passed. Each run is checked too, so this may still set `failure`.
MUST_USE struct error *verdict_time(struct verdict *verdict, const struct judging_plan *plan,
                                    struct contest contest);
void verdict_deinit(struct verdict *verdict);

static inline bool verdict_is_faster(const struct verdict *verdict)
{
    return verdict->pairs && verdict->gain.low > 0;
}

static inline bool verdict_is_slower(const struct verdict *verdict)
{
    return verdict->pairs && verdict->gain.high < 0;
}

// New strings: what was compared, and the gain.
char *verdict_describe_check(const struct verdict *verdict, const struct judging_plan *plan);
char *verdict_describe_gain(const struct verdict *verdict, const struct judging_plan *plan);
json_t *verdict_as_json(const struct verdict *verdict, const struct judging_plan *plan);
