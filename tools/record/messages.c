#include "tools/record/messages.h"

#include "aggregator/export/ranking.h"
#include "aggregator/formats/preagg.h"
#include "aggregator/model/counter_names.h"
#include "aggregator/model/stop_times.h"
#include "base/text.h"
#include "collector/sources.h"
#include "tools/common/advice.h"
#include "tools/common/console.h"
#include "tools/common/overview.h"

#include <inttypes.h>

void messages_start(const struct session *session)
{
    const struct options *options = session->options;
    const struct source *source = session->source;
    const struct target *target = &session->target;
    console_say("source %s: %s, %s (%s)", source_kind_name(source->kind),
                source_kind_description(source->kind), source->event, source->reason);
    vector_each (warning, &source->warnings)
        console_say("warning: %s", *warning);
    if (options_unused_by(options, source->kind))
        console_say("note: %s has no effect on this source; see --help",
                    options_unused_by(options, source->kind));
    if (options->kernel && session->kernel.core.image->names_only)
        console_say("note: found no vmlinux with build ID %s, so names come from kallsyms; give "
                    "one with --vmlinux",
                    build_id_text(session->kernel.core.build_id));
    if (options->kernel && session->kernel.core.image->names_only &&
        options->output.formats & format_bit(&PREAGG_FORMAT))
        console_say(
            "warning: without a vmlinux there will be no .preagg, which needs link addresses");
    if (target->left_out.count)
        console_say("note: %zu running %s left out; add --children to record %s too",
                    target->left_out.count,
                    target->left_out.count > 1 ? "children are" : "child is",
                    target->left_out.count > 1 ? "them" : "it");
    if (target->kind != TARGET_COMMAND && !session->spooler)
        console_say("recording %s%s%s", options->kernel ? "the kernel for " : "",
                    target->description,
                    options->command ? " while the program runs" : "; Ctrl-C ends it");
}

static void print_windows(const counter_set *counters)
{
    static const char ended[] = COUNTER_WINDOWS_ENDED;
    double taken = (double)counters_get(counters, COUNTER_WINDOWS);
    double missed = (double)counters_get(counters, COUNTER_SKIPPED_NOT_RUNNING);
    if (missed >= 10 && missed > 0.25 * taken)
        console_say(
            "warning: %.0f%% of the threads that were picked slept or exited before they "
            "could be stopped, so work done in bursts of under a millisecond has too little weight",
            100 * missed / (missed + taken));
    if (!taken)
        return;
    const struct counter *commonest = NULL;
    vector_each (counter, counters) {
        if (text_starts_with(counter->name, ended) &&
            strcmp(counter->name + strlen(ended), "full_depth") != 0 &&
            (!commonest || counter->value > commonest->value))
            commonest = counter;
    }
    AUTO_FREE char *rest =
        commonest ? xasprintf(" (commonest early end: %s)", commonest->name + strlen(ended)) : NULL;
    console_say("%.1f%% of the windows ran to full depth%s; they cost about %.1f ms",
                100 * (double)counters_get(counters, COUNTER_FULL_WINDOWS) / taken, rest ?: "",
                (double)counters_get(counters, COUNTER_WINDOW_COST) / 1000);
    if (stop_times_quantile(counters, 1))
        console_say("the median stop took %.2f ms and the longest %.2f ms; recording used %.1f ms "
                    "of CPU time",
                    (double)stop_times_quantile(counters, 0.5) / 1000,
                    (double)stop_times_quantile(counters, 1) / 1000,
                    (double)counters_get(counters, COUNTER_RECORDER_CPU) / 1000);
}

static const char *how_to_get_samples(const struct options *options)
{
    if (options->kernel)
        return "the target must be busy in the kernel while it is recorded";
    if (options_attach(options))
        return "the target must be busy in user space while it is recorded";
    return "the program must run longer in user space, and must not be setuid";
}

void messages_run(const struct session *session, const struct profile *profile,
                  const result_list *results)
{
    const struct options *options = session->options;
    if (results->count)
        overview_print_ranking(options->output.directory, profile, results);
    else
        console_say("warning: no samples%s, so no profile; %s",
                    options->kernel || options_attach(options) ? "" : " in any ELF file",
                    how_to_get_samples(options));
    overview_print_old_set(&session->publication);
    print_windows(&profile->counters);
    overview_print_losses(&profile->counters);
    advice_print(options->output.directory, results);
}

static void print_candidates(const result_list *results, const struct elf_image *wanted)
{
    AUTO_FREE char *wanted_name = text_file_name(wanted->path);
    console_detail("%s", results->count
                             ? "The samples went to these; name one of them with --binary:"
                             : "Nothing got any samples; the program must run longer.");
    for (size_t i = 0; i < results->count; i++) {
        const struct binary_result *result = &results->items[i];
        AUTO_FREE char *name = text_file_name(result->path);
        bool namesake = strcmp(name, wanted_name) == 0 && !binary_matches(result->binary, wanted);
        if (i < ROWS_SHOWN || namesake)
            console_detail("%5.1f%%  %s (build ID %s)%s", 100 * result->share, result->path,
                           build_id_text(result->binary->id.build_id),
                           namesake ? ": another build of that name" : "");
    }
}

bool messages_withheld(const struct session *session, const struct profile *profile)
{
    const struct options *options = session->options;
    bool is_error = options->output.named.count;
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    uint64_t samples = is_error ? 0 : session->samples;
    vector_each (named, &options->output.named) {
        const struct binary_result *result = result_list_find(&results, *named);
        samples += result ? result->binary->samples : 0;
    }
    console_say("%s: %s still holds the profiles of an earlier run, as this one got %s%" PRIu64
                " sample%s%s; %s",
                is_error ? "error" : "warning", options->output.directory, samples ? "only " : "",
                samples, samples == 1 ? "" : "s", is_error ? " in what --binary names" : "",
                session->launch.status ? "the program failed" : how_to_get_samples(options));
    if (is_error && samples < SAMPLES_THAT_COUNT && results.count)
        print_candidates(&results, options->output.named.items[0]);
    if (!options->quiet)
        overview_print_losses(&profile->counters);
    return is_error;
}

bool messages_missing_profiles(const struct options *options, const result_list *results)
{
    bool missing = false;
    vector_each (named, &options->output.named) {
        const struct binary_result *result = result_list_find(results, *named);
        format_set lacking =
            result ? options->output.formats & ~format_set_of_files(&result->files) : 0;
        if (result && result->files.count && !format_set_has_compiler(lacking))
            continue;
        missing = true;
        console_say("error: no profile for %s (build ID %s): %s", (*named)->path,
                    build_id_text((*named)->build_id),
                    result && result->problem ? result->problem : "it got no samples");
        if (!result || !result->analysed)
            print_candidates(results, *named);
    }
    return options->output.named.count
               ? missing
               : advice_report_lack_of_source(results, options->output.formats);
}
