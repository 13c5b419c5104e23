#include "tools/common/overview.h"

#include "aggregator/formats/summary.h"
#include "aggregator/model/counter_names.h"
#include "aggregator/resolve/verdict/impossible.h"
#include "collector/perf/events/events.h"
#include "collector/perf/spe/packets.h"
#include "collector/perf/tracking/bpf_feed.h"
#include "collector/perf/tracking/recovery.h"
#include "collector/recordings/reading.h"
#include "tools/common/console.h"

#include <inttypes.h>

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

void overview_print_ranking(const char *directory, const struct profile *profile,
                            const result_list *results)
{
    uint64_t branches = counters_get(&profile->counters, COUNTER_BRANCHES_USED);
    uint64_t runs = counters_get(&profile->counters, COUNTER_RUNS);
    AUTO_FREE char *with = branches ? xasprintf(" with %" PRIu64 " branches", branches) : NULL;
    AUTO_FREE char *from = runs > 1 ? xasprintf(" from %" PRIu64 " runs", runs) : NULL;
    console_say(
        "%" PRIu64 " samples%s%s, in %s:", counters_get(&profile->counters, COUNTER_SAMPLES_USED),
        with ?: "", from ?: "", directory);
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

void overview_print_old_set(const struct publication *publication)
{
    if (publication->kept_as)
        console_say("the files of the run before now end in %s", publication->kept_as);
}

void overview_print_losses(const counter_set *counters)
{
    static const struct message {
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
        {COUNTER_SPE_TRUNCATED, "times SPE ran out of room and paused; sample less often, with -c"},
        {COUNTER_SPE_DAMAGED, "SPE records were damaged or unfinished"},
        {COUNTER_SPE_NO_PROCESS,
         "SPE records could not be tied to a process; give perf record --switch-events"},
        {COUNTER_SPE_LATE, "SPE records came too late in the recording to be put in order; give "
                           "perf record a smaller AUX area (-m,128)"},
        {COUNTER_UNKNOWN, "records of unknown kinds were skipped"},
        {COUNTER_OUT_OF_ORDER, "mappings came too late in the recording to be put in order; "
                               "samples just after them may be misplaced"},
        {COUNTER_MALFORMED, "records were malformed"},
        {COUNTER_SKIPPED_TRACED, "times a thread was left out, as a debugger had it"},
        {COUNTER_SKIPPED_NOT_PERMITTED,
         "times a thread was left out, as it is setuid or not dumpable; record as root"},
        {COUNTER_SKIPPED_32_BIT, "times a 32-bit program was left out"},
        {COUNTER_SKIPPED_LEAK_CHECKER,
         "times a thread was left out so as not to upset LeakSanitizer; record a build without it"},
        {COUNTER_SKIPPED_FILTERED_PARENT,
         "times a thread with children was left out, as a stop could trip its seccomp filter; "
         "record it without the filter"},
        {COUNTER_SKIPPED_SANDBOX_FAILED, "windows were lost, as the sandbox died or hung"},
        {COUNTER_CALLS_CUT_SHORT, "of the program's calls could not be finished after our "
                                  "stop, and returned early; --source ip makes no stops"},
    };
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        uint64_t count = counters_get(counters, losses[i].counter);
        if (count)
            console_say("warning: %" PRIu64 " %s", count, losses[i].text);
    }
    AUTO_FREE char *impossible = impossible_in_stacks(counters);
    if (impossible)
        console_say("warning: %s", impossible);
    static const struct message drops[] = {
        {"samples.dropped.outside_elf_files", "outside ELF files, as JIT-compiled code is"},
        {"samples.dropped.unmapped", "in no mapping that is known"},
        {"samples.dropped.outside_pid_namespace", "in processes outside our pid namespace"},
        {"samples.dropped.bpf_program", "in BPF programs"},
        {"samples.dropped.trampoline", "in the kernel's trampolines"},
    };
    double seen = (double)counters_get(counters, COUNTER_SAMPLES_SEEN);
    for (size_t i = 0; i < COUNT_OF(drops); i++) {
        double count = (double)counters_get(counters, drops[i].counter);
        if (count > 0.02 * seen)
            console_say("note: %.0f%% of the samples were %s", 100 * count / seen, drops[i].text);
    }
}
