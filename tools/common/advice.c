#include "tools/common/advice.h"

#include "aggregator/resolve/verdict/impossible.h"
#include "base/text.h"
#include "tools/common/console.h"

#include <inttypes.h>
#include <math.h>

void advice_warn_of_mismatches(const struct binary_result *result)
{
    uint64_t dropped = 0;
    vector_each (counter, &result->dropped) {
        if (strcmp(counter->name, "sample_beside_branches") == 0)
            console_say("warning: %s has branches too, so its %" PRIu64
                        " plain samples were left out",
                        result->name, counter->value);
        else
            dropped += counter->value;
    }
    // Each branch brings a range with it.
    double total = (double)(result->branches ? 2 * result->branches : result->binary->samples);
    if ((double)dropped > 0.1 * total)
        console_say("warning: %.0f%% of the counts in %s do not fit its functions and were "
                    "dropped; is it another build than the one that ran?",
                    100 * (double)dropped / total, result->name);
}

// Says how the profile is too thin, or returns NULL. `*factor` is how many times longer to record.
static char *measure_thinness(const struct binary_result *result, double *factor)
{
    struct convergence convergence = result->convergence;
    uint64_t wanted = convergence_samples_wanted(convergence);
    double by_samples = (double)wanted / (double)(convergence.samples ?: 1);
    if (convergence.is_blind) {
        // Pre-aggregated text does not even say how many samples it came from.
        by_samples = convergence.samples ? by_samples : 0;
        *factor = fmax(by_samples, DENSITY_WANTED / result->coverage.density);
    } else {
        *factor = convergence_shortfall(convergence);
    }
    if (*factor <= 1)
        return NULL;
    if (*factor <= by_samples)
        return xasprintf("%" PRIu64 " samples, of %" PRIu64 " wanted", convergence.samples, wanted);
    if (convergence.is_blind)
        return xasprintf("density %.1f, of %.0f wanted", result->coverage.density, DENSITY_WANTED);
    return xasprintf("%.1f%% of what runs is still new, of %.0f%% allowed",
                     100 * convergence.novelty, 100 * NOVELTY_LIMIT);
}

static char *describe_thinness(const struct binary_result *result)
{
    double factor;
    AUTO_FREE char *measure = measure_thinness(result, &factor);
    if (!measure)
        return NULL;
    AUTO_FREE char *length = isfinite(factor) ? xasprintf("about %.0f times as long", ceil(factor))
                                              : xstrdup("much longer");
    return xasprintf("thin (%s); run %s, or add more runs", measure, length);
}

char *advice_on_shortfall(const struct binary_result *result)
{
    AUTO_FREE char *flaws = text_join(&result->check.flaws, ". Also, ");
    return *flaws ? xasprintf("biased: %s", flaws) : describe_thinness(result);
}

// The binary that the user most likely builds: the hottest that is no library of the system, or
// else the hottest of all.
static const struct binary_result *own_program(const result_list *results)
{
    vector_each (result, results) {
        if (!path_is_system_library(result->path))
            return result;
    }
    return results->count ? results->items : NULL;
}

// A binary from before a rebuild, whose files --append has kept.
static bool is_superseded(const result_list *results, const struct binary_result *candidate)
{
    vector_each (result, results) {
        if (!candidate->binary->image && result->binary->image &&
            strcmp(result->path, candidate->path) == 0)
            return true;
    }
    return false;
}

// Earlier builds at the same path count too, so that a rebuilt binary keeps its importance.
static double share_with_earlier_builds(const result_list *results,
                                        const struct binary_result *latest)
{
    double share = latest->share;
    vector_each (result, results) {
        if (result != latest && !result->binary->image && strcmp(result->path, latest->path) == 0)
            share += result->share;
    }
    return share;
}

// A distribution strips its programs, and links nothing for BOLT.
static bool is_the_systems(const struct binary_result *result)
{
    if (binary_is_kernel_code(result->binary) || result->has_relocations)
        return false;
    return path_is_system_library(result->path) ||
           (path_is_system_program(result->path) && result->symbols != SYMBOLS_OWN);
}

// The binaries that the user named; or else each of their own with a large enough share.
static bool deserves_advice(const result_list *results, const struct binary_result *candidate)
{
    vector_each (result, results) {
        if (result->named)
            return candidate->named;
    }
    return !is_the_systems(candidate) && !is_superseded(results, candidate) &&
           share_with_earlier_builds(results, candidate) >= SHARE_THAT_MATTERS;
}

static void note_earlier_builds(const result_list *results, const struct binary_result *latest)
{
    if (latest->binary->image && share_with_earlier_builds(results, latest) > latest->share)
        console_say("warning: %s was rebuilt, and the runs of earlier builds are not part of %s",
                    latest->path, latest->files.items[0]);
}

void advice_print_notes(const struct binary_result *result)
{
    if (result->symbols != SYMBOLS_KALLSYMS)
        advice_warn_of_mismatches(result);
    // The overview has said what is wrong with the run as a whole.
    AUTO_FREE char *said = result->counters ? impossible_in_stacks(result->counters) : NULL;
    vector_each (flaw, &result->check.flaws)
        console_say("warning: the profile of %s is biased: %s", result->name,
                    said && strcmp(*flaw, said) == 0 ? "it has impossible branches" : *flaw);
    vector_each (note, &result->notes)
        console_say("warning: %s: %s", result->name, *note);
}

static void print_next_step(const struct format *format, const char *path,
                            const struct binary_result *result)
{
    AUTO(next_step_deinit) struct next_step step = {0};
    format->advise(&step, path, result);
    vector_each (note, &step.notes)
        console_say("note: %s", *note);
    if (!step.command)
        return;
    console_say("%s", step.heading);
    console_detail("%s", step.command);
}

void advice_print_for(const struct binary_result *result, const string_list *paths,
                      format_set formats)
{
    advice_print_notes(result);
    AUTO_FREE char *thinness = describe_thinness(result);
    if (thinness)
        console_say("warning: the profile of %s is %s", result->name, thinness);
    char *const *path = paths->items;
    format_each (format, formats) {
        if (strcmp(*path, "-") != 0 && !(formats & format_bit(format->preferred)))
            print_next_step(format, *path, result);
        path++;
    }
}

void advice_print(const char *directory, const result_list *results)
{
    bool any_deserves = false;
    vector_each (result, results) {
        // A binary without profiles gets no advice; its row in the ranking says why.
        bool deserves = deserves_advice(results, result);
        any_deserves |= deserves;
        if (!deserves || !result->files.count)
            continue;
        note_earlier_builds(results, result);
        AUTO(string_list_free) string_list paths = {0};
        vector_each (file, &result->files)
            vector_push(&paths, xasprintf("%s/%s", directory, *file));
        advice_print_for(result, &paths, format_set_of_files(&paths));
    }
    if (!results->count || any_deserves)
        return;
    AUTO_FREE char *word = text_shell_word(directory);
    console_say("note: none of your own binaries has %.0f%% of the counts; for advice on any "
                "binary, run p2b-convert -p %s -o FILE BINARY",
                100 * SHARE_THAT_MATTERS, word);
}

bool advice_report_lack_of_source(const result_list *results, format_set formats)
{
    const struct binary_result *program = own_program(results);
    if (!program || !program->problem ||
        !format_set_has_compiler(formats & ~format_set_of_files(&program->files)))
        return false;
    console_say("error: no compiler profile for %s: %s", program->path, program->problem);
    return true;
}
