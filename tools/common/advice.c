#include "tools/common/advice.h"

#include "base/text.h"
#include "tools/common/console.h"

#include <inttypes.h>
#include <math.h>

// docs/figures.md has the measurements behind these choices.
#define BRANCH_FLAGS " -reorder-blocks=ext-tsp -split-functions -split-all-cold -split-eh"
#define KERNEL_FLAGS " -reorder-blocks=ext-tsp"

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

// How thin it is, or NULL; and how many times as many samples would do.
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

static void warn_of_thinness(const struct binary_result *result)
{
    AUTO_FREE char *shortfall = describe_thinness(result);
    if (shortfall)
        console_say("warning: the profile of %s is %s", result->name, shortfall);
}

static bool is_at_its_path(const struct binary_result *result)
{
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    AUTO_ERROR struct error *error = elf_image_open(result->path, &image);
    return !error && binary_matches(result->binary, image);
}

static void note_obstacles(const struct binary_result *result)
{
    const char *build_id = result->binary->id.build_id;
    if (result->translated)
        console_say("note: llvm-bolt wrote %s, so the profile is translated back to the original, "
                    "which ORIGINAL stands for below",
                    result->name);
    else if (!is_at_its_path(result))
        console_say("note: the %s that ran is in a container, or has been replaced; give llvm-bolt "
                    "a copy of that build%s%s",
                    result->path, *build_id ? ", with ID " : "", build_id);
    if (result->symbols == SYMBOLS_NONE)
        console_say(
            "note: %s is stripped, and llvm-bolt needs symbols; name an unstripped copy with "
            "--binary, or the place of its debug file with --debug-dir",
            result->name);
    else if (result->symbols == SYMBOLS_DEBUG_FILE)
        console_say("note: %s is stripped; the profile uses the names in %s, so give llvm-bolt the "
                    "unstripped build",
                    result->name, result->debug_file);
    if (!result->has_relocations)
        console_say("note: %s was linked without -Wl,--emit-relocs, so llvm-bolt cannot move its "
                    "functions",
                    result->name);
}

// Debian and Ubuntu install it under a versioned name only.
static char *bolt_program(void)
{
    for (int version = 31; version >= 15; version--) {
        AUTO_FREE char *name =
            version == 31 ? xstrdup("llvm-bolt") : xasprintf("llvm-bolt-%d", version);
        AUTO_FREE char *search_path = xstrdup(getenv("PATH") ?: "");
        for (char *rest = search_path, *directory; (directory = strsep(&rest, ":"));) {
            AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
            if (access(path, X_OK) == 0)
                return TAKE(name);
        }
    }
    return xstrdup("llvm-bolt");
}

static char *path_word(const char *path, const char *suffix)
{
    AUTO_FREE char *text = xasprintf("%s%s%s", path[0] == '-' ? "./" : "", path, suffix);
    return text_shell_word(text);
}

char *advice_on_bolt_flags(const struct binary_result *result)
{
    if (binary_is_kernel_code(result->binary))
        return xstrdup(result->branches ? KERNEL_FLAGS : "");
    return xasprintf("%s%s%s%s", result->branches ? BRANCH_FLAGS : "",
                     result->has_relocations ? " -reorder-functions=cdsort" : "",
                     result->symbols == SYMBOLS_NONE ? " --allow-stripped" : "",
                     result->translated ? " --enable-bat" : "");
}

// The profile that was written.
struct data_file {
    const char *path;
    bool is_preagg;
};

static void print_command(struct data_file file, const struct binary_result *result)
{
    AUTO_FREE char *flags = advice_on_bolt_flags(result);
    AUTO_FREE char *program = bolt_program(), *data = path_word(file.path, "");
    AUTO_FREE char *input = path_word(result->translated ? "ORIGINAL" : result->path, "");
    AUTO_FREE char *output = path_word(result->name, ".bolt");
    const char *reading = "";
    if (file.is_preagg)
        reading = result->branches ? " --pa" : " --pa --ba";
    console_detail("%s %s -data %s%s -o %s%s", program, input, data, reading, output, flags);
}

// The one that the user is likeliest to build: the hottest that is not the system's, if it matters.
static const struct binary_result *own_program(const result_list *results)
{
    vector_each (result, results) {
        if (binary_result_is_the_users(result))
            return result;
    }
    return results->count ? results->items : NULL;
}

// The files that the user named; or else their program; or for BOLT the hottest that was linked for
// it, or else the hottest.
static bool deserves_advice(const result_list *results, const struct binary_result *candidate)
{
    const struct binary_result *best = NULL;
    vector_each (result, results) {
        if (result->named)
            return candidate->named && candidate->files.count;
        bool prepared = result->has_relocations && result->share >= SHARE_THAT_MATTERS;
        if (result->files.count && (!best || (prepared && !best->has_relocations)))
            best = result;
    }
    if (best && format_set_of_files(&best->files) & FORMATS_FOR_COMPILERS)
        best = own_program(results);
    return candidate == best && candidate->files.count;
}

static void advise_on_kernel(struct data_file file, const struct binary_result *result)
{
    if (result->symbols == SYMBOLS_KALLSYMS) {
        console_say(
            "note: without its code, %s has function names only, and no branches within them; "
            "profile.p2b keeps all the counts",
            result->name);
        return;
    }
    if (!result->branches) {
        console_say("note: plain samples show the kernel's hot functions, but llvm-bolt can only "
                    "reorder blocks there, which needs branch hardware");
        return;
    }
    console_say("next:");
    print_command(file, result);
}

static void advise_on_bolt(struct data_file file, const struct binary_result *result)
{
    note_obstacles(result);
    if (!result->branches)
        console_say("note: plain samples carry no branch directions, so the command below "
                    "only orders functions; expect 1 to 4%%. Splitting them can cost 5%%");
    console_say("next:");
    print_command(file, result);
}

static void advise_on_compiler(const char *path, bool is_gcc, const struct binary_result *result)
{
    AUTO_FREE char *word = text_shell_word(path);
    console_say("next, build it again with its flags and these:");
    if (binary_is_kernel_code(result->binary) && !is_gcc)
        console_detail("make LLVM=1 CLANG_AUTOFDO_PROFILE=%s", word);
    else if (is_gcc)
        console_detail("gcc -fauto-profile=%s", word);
    else
        console_detail("clang -fprofile-sample-use=%s%s%s", word,
                       result->has_probes ? " -fpseudo-probe-for-profiling" : "",
                       result->is_flow_sensitive
                           ? " -mllvm -enable-fs-discriminator -mllvm -profile-isfs"
                           : "");
}

void advice_print_notes(const struct binary_result *result)
{
    if (result->symbols != SYMBOLS_KALLSYMS)
        advice_warn_of_mismatches(result);
    vector_each (flaw, &result->check.flaws)
        console_say("warning: the profile of %s is biased: %s", result->name, *flaw);
    vector_each (note, &result->notes)
        console_say("warning: %s: %s", result->name, *note);
}

void advice_print_for(const struct binary_result *result, const string_list *paths,
                      format_set formats)
{
    bool is_kernel = binary_is_kernel_code(result->binary);
    advice_print_notes(result);
    warn_of_thinness(result);
    char *const *path = paths->items;
    for (const struct format *format = FORMATS; format->bit; format++) {
        if (!(formats & format->bit))
            continue;
        struct data_file file = {*path++, format->bit == FORMAT_PREAGG};
        if (strcmp(file.path, "-") == 0)
            continue;
        if (format->bit & FORMATS_FOR_COMPILERS)
            advise_on_compiler(file.path, format->bit == FORMAT_GCC, result);
        else if (!file.is_preagg || !(formats & FORMAT_FDATA))
            (is_kernel ? advise_on_kernel : advise_on_bolt)(file, result);
    }
}

void advice_print(const char *directory, const result_list *results)
{
    vector_each (result, results) {
        if (!deserves_advice(results, result))
            continue;
        AUTO(string_list_free) string_list paths = {0};
        vector_each (file, &result->files)
            vector_push(&paths, xasprintf("%s/%s", directory, *file));
        advice_print_for(result, &paths, format_set_of_files(&paths));
    }
}

bool advice_report_lack_of_source(const result_list *results, format_set formats)
{
    const struct binary_result *program = own_program(results);
    if (!program || !program->problem ||
        !(formats & FORMATS_FOR_COMPILERS & ~format_set_of_files(&program->files)))
        return false;
    console_say("error: no compiler profile for %s: %s", program->path, program->problem);
    return true;
}
