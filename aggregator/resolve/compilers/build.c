#include "aggregator/resolve/compilers/build.h"

#include "aggregator/resolve/compilers/count_summary.h"
#include "aggregator/resolve/compilers/gcc_version.h"
#include "aggregator/resolve/compilers/names.h"
#include "aggregator/resolve/compilers/preinline.h"

#define LINE_FLAGS "-g (or -gline-tables-only with -fdebug-info-for-profiling)"
#define HOT_MILLIONTHS 990000 // of all counts, as LLVM draws the line
// LLVM cuts each branch weight off at 32 bits, which would make two large ones equal, and GCC
// compiles differently by 2^42. This leaves room for the sums that they make as they inline.
#define LARGEST_COUNT (UINT64_C(1) << 28)

static bool should_use_contexts(struct source_profile *profile, const struct binary *binary)
{
    const char *lack = binary_lack_of_contexts(binary);
    if (lack && binary->contexts.offered)
        vector_push(&profile->notes, xasprintf("the profile has no contexts, as %s", lack));
    return !lack;
}

static void merge_cold_contexts(struct source_profile *profile)
{
    AUTO_VECTOR record_list written = source_profile_outermost(profile);
    struct count_summary summary = count_summary_of(profile, &written);
    uint64_t threshold = count_summary_smallest(&summary, HOT_MILLIONTHS);
    for (size_t i = 0, count = profile->records.count; i < count; i++) {
        struct record *record = profile->records.items[i];
        if (!record->is_written || record->total >= threshold || record->caller == &profile->root)
            continue;
        record_add(source_profile_callee(profile, &profile->root, 0, record->name), record);
        record->is_written = false;
    }
}

static void raise_lines_to_their_calls(struct record *record)
{
    vector_each (line, &record->lines) {
        uint64_t calls = 0;
        vector_each (target, &line->targets)
            calls += target->count;
        line->count = calls > line->count ? calls : line->count;
    }
}

// Copies records to the short names that clang looks up. The full name stays too, because call
// sites and contexts are matched by it.
static void add_under_short_names(struct source_profile *profile)
{
    for (size_t i = 0, count = profile->records.count; i < count; i++) {
        const struct record *record = profile->records.items[i];
        size_t length = name_length_for_clang_outlined(record->name);
        if (!record->name[length] || !record->is_written ||
            (record->caller != &profile->root && !profile->has_contexts))
            continue;
        struct record *sum = source_profile_callee(
            profile, &profile->root, 0, source_profile_name(profile, record->name, length));
        // The probes of different bodies do not correspond.
        if (!sum->checksum || sum->checksum == record->checksum)
            source_profile_add_with_inlined(profile, sum, record);
    }
}

// Every translation unit has functions of these names, so their counts cannot be told apart.
static bool is_initialiser(const char *name)
{
    return strstr(name, "__cxx_global_var_init") == name || strstr(name, "__tls_init") == name;
}

// Returns whether any count is left.
static bool finish_records(struct source_profile *profile, const struct compiler_options *options)
{
    // llvm-profgen leaves inlined records as they are.
    vector_each (record, &profile->records) {
        if (profile->has_contexts || (*record)->caller == &profile->root)
            raise_lines_to_their_calls(*record);
    }
    if (profile->has_contexts && !options->skips_preinliner)
        preinline_decide(profile);
    else if (profile->has_contexts && !options->keeps_cold_contexts)
        merge_cold_contexts(profile);
    if (profile->is_preinlined && !options->keeps_contexts_apart)
        preinline_nest(profile);
    bool any = false;
    vector_each (slot, &profile->records) {
        struct record *record = *slot;
        record->is_written &= !is_initialiser(record->name);
        any |= record->is_written && record->total;
    }
    return any;
}

static struct error *check_reach(struct source_keys *source_keys, const run_list *runs)
{
    // Bytes of code, each as often as it ran.
    double all = 0, known = 0, lost_on_rustc = 0;
    vector_each (run, runs) {
        const struct function *function =
            function_table_find(source_keys->flows->table, run->start);
        if (function_is_plt(function))
            continue;
        double bytes = (double)run->count * (double)(run->end.v - run->start.v + 1);
        const struct source_function *source =
            source_keys->lines ? debug_info_function(source_keys->lines, run->start) : NULL;
        all += bytes;
        known += source || probe_table_first_in(&source_keys->probes, function) ? bytes : 0;
        lost_on_rustc += name_is_lost_on_rustc(function->name) ? bytes : 0;
    }
    if (source_keys->lines)
        TRY(debug_info_check(source_keys->lines));
    unsigned compilers =
        source_keys->lines ? debug_info_compilers(source_keys->lines) : COMPILER_LLVM;
    string_list *notes = &source_keys->profile->notes;
    if (known < 0.9 * all)
        vector_push(notes,
                    xasprintf("%.0f%% of what ran was built without %s, and is left out",
                              100 * (1 - known / all),
                              source_keys->lines ? LINE_FLAGS : "-fpseudo-probe-for-profiling"));
    if (source_keys->compiler == COMPILER_LLVM && lost_on_rustc > 0.02 * all)
        vector_push(notes, xasprintf("%.0f%% of what ran is in functions that rustc cannot find by "
                                     "their legacy names; record and build with "
                                     "-Csymbol-mangling-version=v0",
                                     100 * lost_on_rustc / all));
    if (!(compilers & source_keys->compiler) && compilers & (COMPILER_GCC | COMPILER_LLVM))
        vector_push(notes,
                    xasprintf("%s built it, and the profile suits that best; use --format %s",
                              compilers & COMPILER_GCC ? "GCC" : "LLVM",
                              compilers & COMPILER_GCC ? "gcc" : "llvm"));
    return NULL;
}

// Marks by index all parts of the functions that ran, were entered, or are callers in a context.
static bool *find_wanted_functions(struct linked_profile *linked, const struct context_tree *tree,
                                   const run_list *runs, const transfer_list *entries)
{
    const struct function_table *table = &linked->functions;
    bool *is_wanted = xcalloc(table->functions.count + 1, sizeof *is_wanted);
    AUTO_VECTOR VECTOR(const struct function *) met = {0};
    vector_each (run, runs)
        vector_push(&met, function_table_find(table, run->start));
    vector_each (entry, entries) {
        vector_push(&met, entry->from.function);
        vector_push(&met, entry->to.function);
    }
    vector_each (context, &tree->contexts)
        vector_push(&met, linked_site(linked, (file_off){context->return_address.v - 1}).function);
    vector_each (function, &met) {
        if (!*function)
            continue;
        for (size_t i = (size_t)(*function - table->functions.items); !is_wanted[i];
             i = table->functions.items[i].next_part)
            is_wanted[i] = true;
    }
    return is_wanted;
}

struct error *source_profile_build(struct source_profile *profile, struct linked_profile *linked,
                                   const struct binary *binary,
                                   const struct compiler_options *options)
{
    AUTO_VECTOR run_list runs = {0};
    AUTO_VECTOR transfer_list entries = {0};
    execution_of(linked, &runs, &entries);
    AUTO_FREE bool *is_wanted = find_wanted_functions(linked, &binary->contexts, &runs, &entries);
    AUTO(source_keys_deinit) struct source_keys source_keys = {0};
    TRY(source_keys_init(&source_keys, profile, &linked->flows, options, is_wanted));
    if (options->reader == COMPILER_GCC)
        profile->gcc_version =
            options->gcc_version ?: gcc_version_choose(source_keys.lines, &runs, &profile->notes);
    if (options->reader == COMPILER_LLVM && !options->ignores_contexts &&
        should_use_contexts(profile, binary))
        context_profile_build(&source_keys, linked, &binary->contexts, &entries);
    else
        flat_profile_build(&source_keys, &runs, &entries);
    if (options->reader == COMPILER_GCC)
        gcc_fit_discriminators(profile);
    TRY(check_reach(&source_keys, &runs));
    bool has_counts = finish_records(profile, options);
    if (options->reader == COMPILER_LLVM &&
        (!source_keys.lines || debug_info_compilers(source_keys.lines) & COMPILER_LLVM))
        add_under_short_names(profile);
    profile->observed_share = 1 / linked_mean_weight(linked);
    source_profile_limit(profile, LARGEST_COUNT);
    if (has_counts)
        return NULL;
    return error_new("none of the code that ran has %s; build all of it with %s",
                     source_keys.lines ? "line tables that name its functions" : "pseudo probes",
                     source_keys.lines ? LINE_FLAGS : "-fpseudo-probe-for-profiling");
}
