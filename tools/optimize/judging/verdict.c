#include "tools/optimize/judging/verdict.h"

#include "aggregator/formats/json.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "tools/optimize/running/progress.h"

#include <math.h>

static bool is_among(const string_list *list, const char *text)
{
    vector_each (item, list) {
        if (strcmp(*item, text) == 0)
            return true;
    }
    return false;
}

static struct error *error_unused(const char *path, const char *who)
{
    if (substitution_uses_mounts())
        return error_new("%s does not run %s, which therefore cannot be checked or timed; give a "
                         "command that does",
                         who, path);
    return error_new("%s did not run the new %s. Mount namespaces are denied here, so a static "
                     "program must be the command itself, and others need the environment that "
                     "they are given",
                     who, path);
}

static struct error *check_compared_files(const struct judging_plan *plan)
{
    const struct workload *first = plan->checked.items[0];
    for (size_t i = STREAMS; i < STREAMS + first->setting->compared_files->count; i++) {
        bool is_written = false;
        vector_each (workload, &plan->checked) {
            if (i < (*workload)->expectations.count)
                is_written |=
                    (*workload)->expectations.items[i].common.digests[DIGEST_LINE_COUNT] > 0;
        }
        if (!is_written)
            return error_new(
                "--compare %s: the original writes nothing to that file; check its name",
                workload_output_name(first, i));
    }
    return NULL;
}

struct error *verdict_check(struct verdict *verdict, const struct judging_plan *plan,
                            struct contest contest)
{
    AUTO(string_list_free) string_list used = {0};
    vector_each (slot, &plan->checked) {
        struct workload *workload = *slot;
        if (workload->runs_left < 2)
            continue;
        progress_set("checking %s with %s", contest.candidate->title, workload->title);
        AUTO(trial_pair_deinit) struct trial_pair pair = {0};
        AUTO(string_list_free) string_list opened = {0};
        TRY(trial_run_pair(workload, contest, ORIGINAL_FIRST, &pair, &opened));
        verdict->is_checked = true;
        if ((verdict->failure = TAKE(pair.failure)))
            return NULL;
        if (workload == plan->timed && !opened.count)
            return error_unused(contest.candidate->replacements.items->path, workload->title);
        vector_each (path, &opened)
            string_set_add(&used, *path);
    }
    if (!verdict->is_checked)
        return NULL;
    vector_each (replacement, &contest.candidate->replacements) {
        if (!replacement->is_alias && !is_among(&used, replacement->file))
            return error_unused(replacement->path, "the check");
    }
    return check_compared_files(plan);
}

// NULL if nothing stands in the way.
static char *obstacle_to_timing(const struct verdict *verdict, const struct judging_plan *plan)
{
    if (!plan->timed)
        return xstrdup(verdict->is_checked ? "--no-measure was given" : "there is nothing to run");
    if (plan->timed->runs_left < (uint64_t)2 * FEWEST_PAIRS)
        return xstrdup("--runs allows too few runs");
    double needed = 2 * FEWEST_PAIRS * plan->timed->seconds;
    if (needed > plan->seconds)
        return xasprintf("that needs a --measure-time of at least %.0f", ceil(needed));
    return NULL;
}

static double seconds_of(const struct child *run, const struct judging_plan *plan)
{
    return plan->races ? run->cpu_seconds : run->wall_seconds;
}

static double ratio_of(double original, double candidate)
{
    const double resolution = 1e-6;
    return fmax(original, resolution) / fmax(candidate, resolution);
}

struct error *verdict_time(struct verdict *verdict, const struct judging_plan *plan,
                           struct contest contest)
{
    if ((verdict->reason_not_timed = obstacle_to_timing(verdict, plan)))
        return NULL;
    AUTO_VECTOR ratio_list ratios = {0}, cpu_ratios = {0};
    double original_sum = 0, candidate_sum = 0;
    uint64_t started_at = monotonic_ns(), seed = started_at;
    progress_set("timing %s", contest.candidate->title);
    for (bool goes_on = true; goes_on;) {
        // The order is drawn by lot, so that nothing that comes and goes can keep step with it.
        enum trial_order order = random_fraction(&seed) < 0.5 ? ORIGINAL_FIRST : CANDIDATE_FIRST;
        AUTO(trial_pair_deinit) struct trial_pair pair = {0};
        TRY(trial_run_pair(plan->timed, contest, plan->races ? BOTH_AT_ONCE : order, &pair, NULL));
        if ((verdict->failure = TAKE(pair.failure)))
            return NULL;
        double original = seconds_of(&pair.original, plan),
               candidate = seconds_of(&pair.candidate, plan);
        original_sum += original;
        candidate_sum += candidate;
        vector_push(&ratios, ratio_of(original, candidate));
        vector_push(&cpu_ratios, ratio_of(pair.original.cpu_seconds, pair.candidate.cpu_seconds));
        double elapsed = (double)(monotonic_ns() - started_at) / 1e9;
        bool has_time = elapsed + elapsed / (double)ratios.count <= plan->seconds;
        goes_on = plan->timed->runs_left >= 2 && (has_time || ratios.count < FEWEST_PAIRS) &&
                  !gain_is_tight(&ratios);
        if (ratios.count >= FEWEST_PAIRS) {
            verdict->gain = gain_estimate(&ratios);
            progress_set("timing %s: %+.1f%% to %+.1f%% after %zu pairs", contest.candidate->title,
                         verdict->gain.low, verdict->gain.high, ratios.count);
        }
    }
    if (ratios.count < FEWEST_PAIRS) {
        verdict->reason_not_timed = xstrdup("--runs allows too few runs");
        return NULL;
    }
    verdict->pairs = ratios.count;
    verdict->cpu_gain = gain_estimate(&cpu_ratios);
    verdict->original_seconds = original_sum / (double)ratios.count;
    verdict->candidate_seconds = candidate_sum / (double)ratios.count;
    return NULL;
}

void verdict_deinit(struct verdict *verdict)
{
    free(verdict->failure);
    free(verdict->reason_not_timed);
    *verdict = (struct verdict){0};
}

// One row for each output that was compared, or could not be.
static json_t *outputs_as_json(const struct judging_plan *plan)
{
    json_t *rows = json_array();
    vector_each (workload, &plan->checked) {
        vector_each (expectation, &(*workload)->expectations) {
            const char *name = workload_output_name(
                *workload, (size_t)(expectation - (*workload)->expectations.items));
            json_array_append_new(rows, json_pack("{ss so sb ss?}", "of", (*workload)->title,
                                                  "name", json_text(name), "varies",
                                                  expectation->varies[DIGEST_BYTES], "compared",
                                                  expectation_describe(expectation)));
        }
    }
    return rows;
}

char *verdict_describe_check(const struct verdict *verdict, const struct judging_plan *plan)
{
    if (!verdict->is_checked)
        return xstrdup("not checked, as that takes two more runs than are allowed; give --test");
    AUTO(string_list_free) string_list parts = {0};
    bool has_output = false;
    json_auto_t *outputs = outputs_as_json(plan);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        const char *compared = json_text_in(output, "compared");
        has_output |= *compared != '\0';
        if (json_is_true(json_object_get(output, "varies")))
            vector_push(&parts,
                        xasprintf(". The original's own %s varies with %s, so the check covers %s",
                                  json_text_in(output, "name"), json_text_in(output, "of"),
                                  *compared ? compared : "none of it"));
    }
    AUTO_FREE char *caveats = text_join(&parts, "");
    return xasprintf("%s%s",
                     has_output ? "the same exit status and output"
                                : "the same exit status; there was no output to compare, so name "
                                  "the files that it writes with --compare",
                     caveats);
}

char *verdict_describe_gain(const struct verdict *verdict, const struct judging_plan *plan)
{
    if (!verdict->pairs)
        return xasprintf("not timed, as %s", verdict->reason_not_timed);
    struct gain loss = gain_reversed(verdict->gain);
    const struct gain *gain = verdict_is_slower(verdict) ? &loss : &verdict->gain;
    AUTO_FREE char *interval = xasprintf(
        "%d%% interval %+.1f%% to %+.1f%%, from %zu pairs of runs, by %s time", CONFIDENCE_PERCENT,
        gain->low, gain->high, verdict->pairs, plan->races ? "CPU" : "wall");
    if (verdict_is_faster(verdict))
        return xasprintf("%.1f%% faster (%s)", gain->estimate, interval);
    if (verdict_is_slower(verdict))
        return xasprintf("%.1f%% slower (%s)", gain->estimate, interval);
    const double widest_of_use = 4;
    if (gain->high - gain->low <= widest_of_use)
        return xasprintf("no measurable gain (%s)", interval);
    if (plan->races)
        return xasprintf("no measurable gain (%s); a longer --measure-time would narrow that",
                         interval);
    return xasprintf("no measurable gain (%s; by CPU time %+.1f%% to %+.1f%%); a longer "
                     "--measure-time, or --race, would narrow that",
                     interval, verdict->cpu_gain.low, verdict->cpu_gain.high);
}

static json_t *gain_as_json(struct gain gain)
{
    return json_pack("{sf sf sf}", "percent", gain.estimate, "low", gain.low, "high", gain.high);
}

json_t *verdict_as_json(const struct verdict *verdict, const struct judging_plan *plan)
{
    json_t *timing = json_null();
    if (verdict->pairs)
        timing =
            json_pack("{ss si so sf sf so so}", "clock", plan->races ? "cpu" : "wall", "confidence",
                      CONFIDENCE_PERCENT, "pairs", json_count(verdict->pairs), "original_seconds",
                      verdict->original_seconds, "new_seconds", verdict->candidate_seconds, "gain",
                      gain_as_json(verdict->gain), "cpu_gain", gain_as_json(verdict->cpu_gain));
    return json_pack("{sb so so sb so so}", "checked", verdict->is_checked, "failure",
                     json_text(verdict->failure), "outputs", outputs_as_json(plan), "faster",
                     verdict_is_faster(verdict), "timing", timing, "not_timed",
                     json_text(verdict->reason_not_timed));
}
