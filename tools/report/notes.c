#include "tools/report/notes.h"

#include "aggregator/formats/json.h"
#include "tools/report/names.h"

#define SHARE_DROPPED_TO_NOTE 0.25
#define SHARE_OF_NAMES_TO_MATCH 0.9
// A function is unseen if it has this share of the control samples, and enough of them to rule out
// chance, but a far smaller share of the counts.
#define UNSEEN_SHARE 0.01
#define UNSEEN_SAMPLES 5
#define UNSEEN_RATIO 20

static void add_note(struct profiled_function *function, const char *kind, const char *text,
                     const char *quotation)
{
    function->notes = function->notes ?: json_array();
    json_array_append_new(function->notes, json_pack("{ss so so}", "kind", kind, "text",
                                                     json_text(text), "log", json_text(quotation)));
}

// What the raw profile has in a function, before it is checked against the code.
struct raw_counts {
    double runs, runs_kept, nanoseconds;
    uint64_t control_samples;
};

static struct raw_counts *raw_counts_of(const struct study *study, struct raw_counts *all,
                                        const struct function *part)
{
    return &all[study_parent(study, part) - study->table->functions.items];
}

// A new array, by index in the function table.
static struct raw_counts *count_raw(const struct study *study, const struct binary *binary,
                                    struct raw_counts *total)
{
    struct raw_counts *all = xcalloc(study->table->functions.count, sizeof *all);
    trace_table_each (trace, &binary->traces) {
        const struct function *part = linked_site(study->linked, trace->key.to).function;
        if (!part || trace->key.end.v == NO_OFFSET)
            continue;
        raw_counts_of(study, all, part)->runs += (double)trace->count;
        total->runs += (double)trace->count;
    }
    vector_each (trace, &study->linked->traces) {
        if (trace->has_range)
            raw_counts_of(study, all, trace->to.function)->runs_kept += (double)trace->count;
    }
    trace_table_each (sample, &binary->control_samples) {
        total->nanoseconds += (double)sample->count;
        const struct function *part = linked_site(study->linked, sample->key.from).function;
        if (!part)
            continue;
        struct raw_counts *counts = raw_counts_of(study, all, part);
        counts->nanoseconds += (double)sample->count;
        counts->control_samples += sample->observed;
    }
    return all;
}

static void note_dropped_runs(struct study *study, const struct function *function,
                              const struct raw_counts *raw, double all_runs)
{
    double dropped = raw->runs > 0 ? 1 - raw->runs_kept / raw->runs : 0;
    if (dropped < SHARE_DROPPED_TO_NOTE || study->table->image->names_only)
        return;
    struct profiled_function *known = study_function(study, function);
    known->missed_share = raw->runs / all_runs;
    if (!flow_cache_get(&study->linked->flows, function)->complete) {
        add_note(known, "undecodable",
                 "It has bytes that are no instruction, so its blocks get no counts; move data out "
                 "of it, or correct the size of its symbol",
                 NULL);
        return;
    }
    AUTO_FREE char *text =
        xasprintf("%.0f%% of its straight runs were dropped, as they pass a jump or leave the "
                  "function; its code may have been patched, or may run on into the next symbol",
                  100 * dropped);
    add_note(known, "dropped", text, NULL);
}

static void note_unseen(struct study *study, const struct function *function,
                        const struct raw_counts *raw, double nanoseconds)
{
    if (raw->control_samples < UNSEEN_SAMPLES)
        return;
    const struct profiled_function *known = study_find(study, function);
    double time = raw->nanoseconds / nanoseconds, counted = known ? function_share(known) : 0;
    if (time < UNSEEN_SHARE || counted * UNSEEN_RATIO > time || (known && known->notes))
        return;
    AUTO_FREE char *text = xasprintf(
        "Control samples put %.1f%% of the binary's time here, but it has %.1f%% of the counts; it "
        "runs few but slow instructions, or look-ahead did not reach it",
        100 * time, 100 * counted);
    struct profiled_function *unseen = study_function(study, function);
    unseen->missed_share = time;
    add_note(unseen, "unseen", text, NULL);
}

static void note_left_alone(const struct study *study, const struct function *function)
{
    struct profiled_function *known = study_find(study, function);
    if (known && study->table->bat.count && !function_is_plt(function) &&
        !bat_find(&study->table->bat, function->start))
        add_note(known, "not_rewritten", "BOLT left it as it was; --bolt-log says why", NULL);
}

void notes_from_profile(struct study *study, const struct binary *binary)
{
    struct raw_counts total = {0};
    AUTO_FREE struct raw_counts *raw = count_raw(study, binary, &total);
    for (size_t i = 0; i < study->table->functions.count; i++) {
        const struct function *function = &study->table->functions.items[i];
        note_dropped_runs(study, function, &raw[i], total.runs);
        note_unseen(study, function, &raw[i], total.nanoseconds);
        note_left_alone(study, function);
    }
}

void notes_explain_absence(struct profiled_function *function)
{
    if (!function_has_counts(function) && !function->notes)
        add_note(function, "no_counts",
                 "No sample fell in it: it did not run, ran too seldom to be seen, or its callers "
                 "have inlined copies. BOLT takes it for cold",
                 NULL);
}

static uint64_t hash_bare(const char *symbol)
{
    AUTO_FREE char *bare = names_unnumbered(symbol);
    return hash_text(bare);
}

void notes_remember_names(const struct study *study)
{
    struct u64_map *names = &study->view->bare_names;
    vector_each (function, &study->table->functions) {
        AUTO_FREE char *symbol = function_bolt_name(study->table, function);
        u64_map_insert(names, hash_bare(symbol))->count++;
    }
    // BOLT may call a function by any of its aliases.
    vector_each (symbol, &study->table->symbols) {
        if (symbol->in_code)
            u64_map_insert(names, hash_text(symbol->name));
    }
}

static struct binary_view *binary_of_log(const binary_view_list *binaries,
                                         const struct bolt_log *log)
{
    AUTO_VECTOR VECTOR(uint64_t) names = {0};
    vector_each (remark, &log->remarks)
        vector_push(&names, hash_bare(remark->symbol));
    struct binary_view *best = NULL;
    size_t most = 0;
    vector_each (binary, binaries) {
        size_t found = 0;
        vector_each (name, &names)
            found += u64_map_find(&(*binary)->bare_names, *name) != NULL;
        if (found > most ||
            (best && found == most && best->is_system_library && !(*binary)->is_system_library)) {
            best = *binary;
            most = found;
        }
    }
    return (double)most >= SHARE_OF_NAMES_TO_MATCH * (double)names.count ? best : NULL;
}

// BOLT's output numbers its local symbols anew, so there only a name that is unique will do.
static uint64_t key_in(const struct binary_view *binary, const char *symbol)
{
    if (!binary->is_bolted)
        return hash_text(symbol);
    uint64_t key = hash_bare(symbol);
    const struct u64_slot *namesakes = u64_map_find(&binary->bare_names, key);
    return namesakes && namesakes->count == 1 ? key : 0;
}

static void drop_note(struct profiled_function *function, const char *kind)
{
    for (size_t i = json_array_size(function->notes); i-- > 0;) {
        if (strcmp(json_text_in(json_array_get(function->notes, i), "kind"), kind) == 0)
            json_array_remove(function->notes, i);
    }
}

bool notes_from_log(const binary_view_list *binaries, const struct bolt_log *log)
{
    const struct binary_view *binary = binary_of_log(binaries, log);
    if (!binary)
        return !log->remarks.count;
    AUTO(u64_map_clear) struct u64_map by_name = {0};
    vector_each (function, &binary->functions)
        u64_map_insert(&by_name, key_in(binary, (*function)->symbol))->pointer = *function;
    u64_map_remove(&by_name, 0);
    vector_each (remark, &log->remarks) {
        struct profiled_function *function =
            remark->explanation ? u64_map_pointer(&by_name, key_in(binary, remark->symbol)) : NULL;
        if (!function || function->import)
            continue;
        drop_note(function, "not_rewritten");
        add_note(function, "bolt", remark->explanation, remark->line);
    }
    return true;
}
