#include "tools/record/report.h"

#include "aggregator/window_counters.h"
#include "base/text.h"
#include "collector/perf/events.h"
#include "collector/tracking/bpf_feed.h"
#include "collector/tracking/recovery.h"
#include "tools/record/advice.h"
#include "tools/record/console.h"

#include <inttypes.h>

enum {
    ROWS_SHOWN = 5
};

void report_start(const struct session *session)
{
    const struct options *options = session->options;
    const struct source *source = session->source;
    const struct target *target = &session->target;
    console_say("source %s: %s, %s (%s)", source_kind_name(source->kind),
                source_kind_description(source->kind), source->event, source->reason);
    if (options_unused_by(options, source->kind))
        console_say("note: %s has no effect on this source; see --help",
                    options_unused_by(options, source->kind));
    if (options->kernel && session->kernel.core.image->names_only)
        console_say("note: found no vmlinux with build ID %s, so names come from kallsyms; give "
                    "one with --vmlinux",
                    *session->kernel.core.build_id ? session->kernel.core.build_id : "none");
    if (options->kernel && session->kernel.core.image->names_only &&
        options->output.formats & FORMAT_PREAGG)
        console_say(
            "warning: without a vmlinux there will be no .preagg, which needs link addresses");
    if (target->left_out.count)
        console_say("note: %zu running %s left out; add --children to record %s too",
                    target->left_out.count,
                    target->left_out.count > 1 ? "children are" : "child is",
                    target->left_out.count > 1 ? "them" : "it");
    if (target->kind != TARGET_COMMAND)
        console_say("recording %s%s%s", options->kernel ? "the kernel for " : "",
                    target->description,
                    options->command ? " while the program runs" : "; Ctrl-C ends it");
}

static const char *build_id_text(const char *id)
{
    return *id ? id : "none";
}

static void print_row(const struct binary_result *result)
{
    AUTO_FREE char *detail =
        result->files.count
            ? xasprintf("%zu functions, density %.1f", result->coverage.functions_hit,
                        result->coverage.density)
            : xasprintf("no profile: %s", result->problem ?: "not named with --binary");
    console_detail("%5.1f%%  %-24s %s", 100 * result->share,
                   result->files.count ? result->files.items[0] : result->name, detail);
}

static void print_ranking(const struct options *options, const struct profile *profile,
                          const result_list *results)
{
    uint64_t branches = counters_get(&profile->counters, "branches.used");
    uint64_t runs = counters_get(&profile->counters, "runs");
    AUTO_FREE char *with = branches ? xasprintf(" with %" PRIu64 " branches", branches) : NULL;
    AUTO_FREE char *from = runs > 1 ? xasprintf(" from %" PRIu64 " runs", runs) : NULL;
    console_say("%" PRIu64 " samples%s%s, in %s:", counters_get(&profile->counters, "samples.used"),
                with ?: "", from ?: "", options->output.directory);
    size_t hidden = 0;
    for (size_t i = 0; i < results->count; i++) {
        if (i < ROWS_SHOWN || results->items[i].named)
            print_row(&results->items[i]);
        else
            hidden++;
    }
    if (hidden)
        console_detail("        and %zu more; see " SUMMARY_FILE_NAME, hidden);
}

static void print_losses(const counter_set *counters)
{
    static const struct {
        const char *counter, *text;
    } losses[] = {
        {COUNTER_LOST, "records were lost to full buffers; sample less often, with -F or -c"},
        {COUNTER_THROTTLED,
         "times the kernel throttled sampling; sample less often, with -F or -c"},
        {COUNTER_MAPPING_GAPS, "times mappings may have been lost; samples were dropped until they "
                               "were read again"},
        {COUNTER_THREADS_REFUSED,
         "threads were left out, as they are another user's or not dumpable; record as root"},
        {COUNTER_BPF_LOST, "reports of the BPF helper were lost"},
        {COUNTER_CPUS_ADDED, "times a CPU came online; its first quarter second was missed"},
        {COUNTER_CPUS_MISSED,
         "CPUs came online that could not be sampled; start again to include them"},
        {COUNTER_MALFORMED, "records were malformed"},
        {COUNTER_SKIPPED_TRACED, "times a thread was left out, as a debugger had it"},
        {COUNTER_SKIPPED_NOT_PERMITTED,
         "times a thread was left out, as it is setuid or not dumpable; record as root"},
        {COUNTER_SKIPPED_32_BIT, "times a 32-bit program was left out"},
        {COUNTER_SKIPPED_LEAK_CHECKER,
         "times a thread was left out so as not to upset LeakSanitizer; record a build without it"},
        {COUNTER_SKIPPED_SANDBOX_FAILED, "windows were lost, as the sandbox died or hung"},
        {COUNTER_CALLS_CUT_SHORT, "of the program's writes were cut short by our stop; allow "
                                  "pidfd_getfd, or use --source ip"},
    };
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        uint64_t count = counters_get(counters, losses[i].counter);
        if (count)
            console_say("warning: %" PRIu64 " %s", count, losses[i].text);
    }
    static const struct {
        const char *counter, *text;
    } drops[] = {
        {"samples.dropped.outside_elf_files", "outside ELF files, as JIT-compiled code is"},
        {"samples.dropped.unmapped", "in no mapping that is known"},
        {"samples.dropped.outside_pid_namespace", "in processes outside our pid namespace"},
        {"samples.dropped.bpf_program", "in BPF programs"},
        {"samples.dropped.trampoline", "in the kernel's trampolines"},
    };
    double seen = (double)counters_get(counters, "samples.seen");
    for (size_t i = 0; i < COUNT_OF(drops); i++) {
        double count = (double)counters_get(counters, drops[i].counter);
        if (count > 0.02 * seen)
            console_say("note: %.0f%% of the samples were %s", 100 * count / seen, drops[i].text);
    }
}

static void print_windows(const counter_set *counters)
{
    static const char ended[] = COUNTER_WINDOWS_ENDED;
    double taken = (double)counters_get(counters, COUNTER_WINDOWS);
    double missed = (double)(counters_get(counters, COUNTER_SKIPPED_NOT_RUNNING) +
                             counters_get(counters, COUNTER_SKIPPED_IN_SYSTEM_CALL));
    if (missed >= 10 && missed > 0.25 * taken)
        console_say(
            "warning: %.0f%% of the threads that were picked slept or exited before they "
            "could be stopped, so work done in bursts of under a millisecond has too little weight",
            100 * missed / (missed + taken));
    if (!taken)
        return;
    const struct counter *commonest = NULL;
    vector_each (counter, counters) {
        if (strncmp(counter->name, ended, strlen(ended)) == 0 &&
            strcmp(counter->name + strlen(ended), "full_depth") != 0 &&
            (!commonest || counter->value > commonest->value))
            commonest = counter;
    }
    AUTO_FREE char *rest =
        commonest ? xasprintf(" (commonest early end: %s)", commonest->name + strlen(ended)) : NULL;
    console_say("%.1f%% of the windows ran to full depth%s; they cost about %.1f ms",
                100 * (double)counters_get(counters, COUNTER_FULL_WINDOWS) / taken, rest ?: "",
                (double)counters_get(counters, COUNTER_WINDOW_COST) / 1000);
}

void report_run(const struct options *options, const struct profile *profile,
                const result_list *results)
{
    if (results->count)
        print_ranking(options, profile, results);
    else if (options->kernel || options_attach(options))
        console_say("warning: no samples, so no profile; the target must be busy in %s while it is "
                    "recorded",
                    options->kernel ? "the kernel" : "user space");
    else
        console_say("warning: no samples in any ELF file, so no profile; the program must run "
                    "longer in user space, and must not be setuid");
    print_windows(&profile->counters);
    print_losses(&profile->counters);
    advice_print(options->output.directory, results,
                 counters_get(&profile->counters, COUNTER_WINDOWS));
}

static const struct binary_result *result_for(const result_list *results,
                                              const struct elf_image *image)
{
    vector_each (result, results) {
        if (binary_matches(result->binary, image))
            return result;
    }
    return NULL;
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

bool report_missing_profiles(const struct options *options, const result_list *results)
{
    bool missing = false;
    vector_each (named, &options->output.named) {
        const struct binary_result *result = result_for(results, *named);
        if (result && result->files.count)
            continue;
        missing = true;
        console_say("error: no profile for %s (build ID %s): %s", (*named)->path,
                    build_id_text((*named)->build_id),
                    result && result->problem ? result->problem : "it got no samples");
        print_candidates(results, *named);
    }
    return missing;
}
