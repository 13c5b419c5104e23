#include "aggregator/resolve/verdict/self_check.h"

#include "aggregator/resolve/verdict/conservation.h"
#include "aggregator/resolve/verdict/impossible.h"
#include "aggregator/resolve/verdict/unseen.h"
#include "base/text.h"

// docs/internals.md has what good and bad profiles reach.
#define UNBALANCED_LIMIT 0.1
#define UNSEEN_LIMIT 0.2

enum {
    // Below this, UNSEEN_LIMIT of the control samples is too few for unseen_code_find() to report.
    CONTROL_SAMPLES_TO_TELL = 125,
};

static char *name_of(const struct linked_profile *linked, const struct function *function)
{
    AUTO_FREE char *name = function_shown_name(&linked->functions, function);
    return text_printable(name);
}

static char *describe_imbalance(const struct linked_profile *linked, struct imbalance imbalance)
{
    AUTO_FREE char *name = name_of(linked, imbalance.function);
    AUTO_FREE char *example =
        xasprintf(imbalance.is_call ? "a call in %s is made %.0f times and returns %.0f times"
                                    : "%s is entered %.0f times and left %.0f times",
                  name, imbalance.entered, imbalance.left);
    return xasprintf(
        "%.0f%% of its calls and returns do not pair up (%s), so its stacks favour some "
        "places; record it afresh, by look-ahead or on taken branches",
        100 * imbalance.share, example);
}

static char *describe_unseen(const struct linked_profile *linked, struct unseen_code unseen)
{
    AUTO_FREE char *name = name_of(linked, unseen.function);
    return xasprintf(
        "plain samples put %.0f%% of its time in code that has next to no counts, most "
        "of it in %s; record longer, and see `windows` in summary.json for what was "
        "skipped or ended early",
        100 * unseen.share, name);
}

static char *describe_refusals(double share)
{
    return xasprintf("%.0f%% of the running time was in threads that a stop might have harmed, "
                     "so their code may be missing; record it without its seccomp filter or "
                     "leak checker, or with --source ip",
                     100 * share);
}

// The share of running time in which look-ahead took no windows, so as not to harm the program.
static double find_refused_share(const counter_set *counters)
{
    uint64_t running = counters_get(counters, COUNTER_RUNNING_TIME);
    return running ? (double)counters_get(counters, COUNTER_REFUSED_TIME) / (double)running : 0;
}

struct self_check self_check_run(struct linked_profile *linked, const struct binary *binary,
                                 struct coverage coverage, const counter_set *counters)
{
    struct imbalance imbalance = conservation_check(linked);
    struct unseen_code unseen =
        unseen_code_find(linked, binary, coverage.density >= DENSITY_WANTED);
    struct self_check check = {imbalance.share, unseen.share, unseen.control_samples, 0, {0}};
    char *in_code = impossible_in_code(linked, counters, &check.impossible);
    char *in_stacks = linked->traces.count ? impossible_in_stacks(counters) : NULL;
    if (in_stacks)
        vector_push(&check.flaws, in_stacks);
    if (in_code)
        vector_push(&check.flaws, in_code);
    double refused_share = find_refused_share(counters);
    if (imbalance.share >= UNBALANCED_LIMIT)
        vector_push(&check.flaws, describe_imbalance(linked, imbalance));
    if (unseen.share >= UNSEEN_LIMIT)
        vector_push(&check.flaws, describe_unseen(linked, unseen));
    // With enough control samples, the check above shows whether refused windows left a gap.
    if (refused_share >= UNSEEN_LIMIT && unseen.control_samples < CONTROL_SAMPLES_TO_TELL)
        vector_push(&check.flaws, describe_refusals(refused_share));
    return check;
}
