#include "aggregator/resolve/verdict/impossible.h"

#include "base/text.h"

#include <math.h>

// The kernel patches its own code in more ways than we undo.
#define KERNEL_IMPOSSIBLE_LIMIT 0.1

enum {
    FEWEST_TO_TELL = 10
};

struct symptom {
    double count, total;
    const char *text;
};

static double share_of(struct symptom symptom)
{
    return symptom.total > 0 ? symptom.count / symptom.total : 0;
}

static bool is_telling(struct symptom symptom, double limit)
{
    return symptom.count >= FEWEST_TO_TELL && share_of(symptom) >= limit;
}

static char *describe(const string_list *findings, const counter_set *counters, const char *proviso)
{
    AUTO(string_list_free) string_list cpus = {0};
    vector_each (counter, counters) {
        if (text_starts_with(counter->name, COUNTER_BRANCH_HARDWARE))
            vector_push(&cpus, text_printable(counter->name + strlen(COUNTER_BRANCH_HARDWARE)));
    }
    AUTO_FREE char *found = text_join(findings, ", and "), *names = text_join(&cpus, " or ");
    if (!cpus.count && counters_get(counters, COUNTER_WINDOWS))
        return xasprintf("%s; %sthe program changes its own code, or this is a fault to report",
                         found, proviso);
    return xasprintf("%s; %sthe branch hardware of %s%s is at fault, so record with --source "
                     "lookahead, and report what p2b-record --check --deep says there",
                     found, proviso, cpus.count ? "CPU " : "the machine that it ran on", names);
}

static double get(const counter_set *counters, const char *name)
{
    return (double)counters_get(counters, name);
}

// Where mappings are missing, samples fall outside them too, in about the same share.
static struct symptom find_strays(const counter_set *counters)
{
    double samples = get(counters, "samples.dropped.unmapped"),
           branches = get(counters, "branches.dropped.unmapped");
    // A branch from a good source counts as used, but the range from its target does not.
    double strays = fmax(branches, get(counters, "ranges.dropped.unmapped"));
    double total = branches + get(counters, COUNTER_BRANCHES_USED);
    double explained =
        samples ? 2 * total * samples / (samples + get(counters, COUNTER_SAMPLES_USED)) : 0;
    return (struct symptom){
        strays - explained, total,
        "of the branches lie outside the program, as stale or truncated ones do"};
}

char *impossible_in_stacks(const counter_set *counters)
{
    double backwards = get(counters, "ranges.dropped.impossible");
    const struct symptom symptoms[] = {
        {backwards, backwards + get(counters, "ranges.used"),
         "of the branches cannot follow the one before, as in stacks that are out of order"},
        find_strays(counters),
        {get(counters, COUNTER_FROZEN_STACKS), get(counters, COUNTER_SAMPLES_SEEN),
         "of the stacks are frozen, and repeat an earlier one while the thread is elsewhere"},
    };
    AUTO(string_list_free) string_list findings = {0};
    for (size_t i = 0; i < COUNT_OF(symptoms); i++) {
        if (is_telling(symptoms[i], IMPOSSIBLE_LIMIT))
            vector_push(&findings,
                        xasprintf("%.0f%% %s", 100 * share_of(symptoms[i]), symptoms[i].text));
    }
    return findings.count ? describe(&findings, counters, "") : NULL;
}

char *impossible_in_code(const struct linked_profile *linked, const counter_set *counters,
                         double *share)
{
    static const char *const reasons[] = {"source_is_no_branch", "wrong_target",
                                          "range_off_instructions", "range_passes_a_jump"};
    struct symptom symptom = {0};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        symptom.count += get(&linked->dropped, reasons[i]);
    symptom.total = symptom.count;
    vector_each (trace, &linked->traces)
        symptom.total += (double)trace->observed * (trace->has_branch + trace->has_range);
    *share = share_of(symptom);
    if (!is_telling(symptom,
                    linked->functions.image->origin ? KERNEL_IMPOSSIBLE_LIMIT : IMPOSSIBLE_LIMIT))
        return NULL;
    AUTO(string_list_free) string_list findings = {0};
    vector_push(&findings,
                xasprintf("%.0f%% of its branches and ranges contradict its code", 100 * *share));
    return describe(&findings, counters, "if this is the build that ran, ");
}
