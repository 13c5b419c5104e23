#include "tools/report/view.h"

#include "aggregator/export/ranking.h"
#include "aggregator/formats/bolt.h"
#include "aggregator/formats/json.h"
#include "aggregator/formats/summary.h"
#include "aggregator/resolve/result/resolved_binary.h"
#include "aggregator/resolve/translation.h"
#include "base/text.h"
#include "tools/common/advice.h"
#include "tools/common/console.h"
#include "tools/report/calls.h"
#include "tools/report/choice.h"
#include "tools/report/code.h"
#include "tools/report/function_rows.h"
#include "tools/report/layout.h"
#include "tools/report/names.h"
#include "tools/report/notes.h"
#include "tools/report/tables.h"

// Reading the DWARF of every library that was touched would take longer than all the rest.
#define SHARE_FOR_CODE 0.01

// The bytes that a function was seen to run stand for its time.
static void measure_time(struct symbolized_profile *time, const struct linked_profile *linked)
{
    const struct function_table *table = &linked->functions;
    AUTO(u64_map_clear) struct u64_map amounts = {0};
    vector_each (trace, &linked->traces) {
        if (trace->has_range)
            u64_map_insert(&amounts, trace->to.function->start.v)->count +=
                trace->count * (trace->end.v - trace->to.address.v + 1);
    }
    vector_each (sample, &linked->samples)
        u64_map_insert(&amounts, sample->site.function->start.v)->count += sample->count;
    u64_map_each (slot, &amounts) {
        struct site start = {{slot->key}, function_table_find(table, (link_addr){slot->key})};
        const struct function *function = translation_of_site(table, start, false).function;
        AUTO_FREE char *name = function_bolt_name(table, function ?: start.function);
        symbolized_profile_count(
            time, (struct symbolized_count){.from = {name, 0, SITE_CODE}, .count = slot->count});
    }
    symbolized_profile_tidy(time);
}

static struct binary_view *add_view(struct view *view, const char *name, const char *build_id)
{
    const json_t *rows = json_object_get(view->json, "binaries");
    struct binary_view *binary = xcalloc(1, sizeof *binary);
    binary->name = xstrdup(name);
    binary->build_id = xstrdup(build_id);
    binary->index = json_array_size(rows) - 1;
    binary->row = json_array_get(rows, binary->index);
    vector_push(&view->binaries, binary);
    return binary;
}

static void study_functions(struct binary_view *binary, const struct binary_result *result,
                            struct linked_profile *linked, const struct view_options *options)
{
    AUTO(study_deinit) struct study study;
    study_init(&study, binary, linked);
    calls_find(&study);
    binary_view_rank(binary);
    notes_from_profile(&study, result->binary);
    if (options->bolt_logs.count)
        notes_remember_names(&study);
    if (options->function)
        choice_mark_with_symbols(&study, options->function);
    binary_view_rank(binary);
    code_add(&study, options, !binary->index || result->share >= SHARE_FOR_CODE);
}

static void add_counts(struct view *view, const struct binary_result *result,
                       struct resolved_binary *resolved, const struct view_options *options)
{
    struct linked_profile *linked = &resolved->linked;
    struct binary_view *binary = add_view(view, result->name, result->binary->id.build_id);
    binary->is_bolted = linked->functions.is_bolted;
    binary->is_system_library = path_is_system_library(result->path);
    binary->has_mispredicts = view->has_mispredicts;
    layout_add(binary->row, result->binary, &linked->functions, options->for_page);
    error_free(symbolized_profile_add_linked(&binary->counts, linked, &resolved->edges));
    measure_time(&binary->time, linked);
    names_add_exported(binary, &linked->functions);
    if (!options->verdict_only)
        study_functions(binary, result, linked, options);
    tables_add(binary, options->top);
}

static void add_binary(struct view *view, struct binary_result *result,
                       const struct view_options *options)
{
    const struct binary *binary = result->binary;
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    bool studied = resolved_binary_init(&resolved, result, &options->input.debug_directories,
                                        inputs_threads(&options->input));
    json_t *row = json_pack("{so so so sf so so so}", "name", json_text(result->name), "path",
                            json_text(result->path), "build_id",
                            json_text(*binary->id.build_id ? binary->id.build_id : NULL), "share",
                            result->share, "samples", json_count(binary->samples), "branches",
                            json_count(result->branches), "problem", json_text(result->problem));
    json_object_set_new(row, "executions", json_estimate(result->executions));
    json_object_set_new(row, "novelty", summary_of_novelty(result->convergence));
    json_array_append_new(json_object_get(view->json, "binaries"), row);
    if (!studied)
        return;
    advice_warn_of_mismatches(result);
    AUTO_FREE char *shortfall = advice_on_shortfall(result);
    json_object_update_new(row, json_pack("{so sf sb so}", "functions_hit",
                                          json_count(result->coverage.functions_hit), "density",
                                          result->coverage.density, "enough", !shortfall,
                                          "shortfall", json_text(shortfall)));
    json_object_set_new(row, "check", summary_of_check(&result->check));
    AUTO_FREE char *flags = bolt_flags(result);
    const char *objection = bolt_rewriting_objection(result);
    json_object_set_new(row, "bolt_flags",
                        json_text(objection ? NULL : flags + strspn(flags, " ")));
    json_object_set_new(row, "bolt_objection", json_text(objection));
    add_counts(view, result, &resolved, options);
}

static void add_named(struct view *view, const char *path, struct symbolized_profile *named,
                      const struct view_options *options)
{
    AUTO_FREE char *name = text_file_name(path);
    json_array_append_new(json_object_get(view->json, "binaries"),
                          json_pack("{so so sf sn}", "name", json_text(name), "path",
                                    json_text(path), "share", 1.0, "problem"));
    struct binary_view *binary = add_view(view, name, "");
    binary->counts = *named;
    *named = (struct symbolized_profile){0};
    vector_each (count, &binary->counts.counts)
        binary->has_mispredicts |= count->mispredicts > 0;
    tables_add(binary, options->top);
    calls_find_by_name(binary);
    if (options->function)
        choice_mark(binary, options->function);
}

// Profiles do not store whether their source saw mispredicts, but no real run has none.
static bool has_mispredicts(const struct profile *profile)
{
    vector_each (binary, &profile->binaries) {
        trace_table_each (trace, &(*binary)->traces) {
            if (trace->mispredicts)
                return true;
        }
    }
    return false;
}

static void add_chosen(struct view *view, size_t top)
{
    AUTO_VECTOR function_list shown = {0}, others = {0};
    choice_make(&view->binaries, top, &shown, &others);
    json_t *rows = json_array(), *other_rows = json_array();
    vector_each (function, &shown)
        json_array_append_new(rows, function_row_in_full(*function, top));
    vector_each (function, &others)
        json_array_append_new(other_rows, function_row(*function));
    json_object_set_new(view->json, "chosen", rows);
    json_object_set_new(view->json, "similar", other_rows);
}

// What needs all the binaries at once.
static void finish(struct view *view, const struct view_options *options)
{
    calls_link(&view->binaries);
    vector_each (log, &options->bolt_logs) {
        if (notes_from_log(&view->binaries, log))
            string_set_add(&view->logs_used, log->path);
    }
    vector_each (each, &view->binaries) {
        const struct binary_view *binary = *each;
        function_rows_add_executed(binary->row, binary, &binary->executed);
        json_object_set_new(binary->row, "noted", function_rows_with_notes(binary, options->top));
    }
    if (options->function)
        add_chosen(view, options->top);
}

bool view_build(struct view *view, const char *path, const struct view_options *options)
{
    AUTO(string_list_free) string_list paths = {0};
    vector_push(&paths, xstrdup(path));
    AUTO(inputs_deinit) struct inputs inputs = {0};
    if (!inputs_read(&inputs, &paths, &options->input, true))
        return false;
    const struct profile *profile = &inputs.loaded.profile;
    view->json =
        json_pack("{so so so s[]}", "input", json_text(path), "samples",
                  json_count(counters_get(&profile->counters, COUNTER_SAMPLES_USED)), "branches",
                  json_count(counters_get(&profile->counters, COUNTER_BRANCHES_USED)), "binaries");
    view->has_mispredicts = has_mispredicts(profile);
    if (inputs.loaded.named.counts.count)
        add_named(view, path, &inputs.loaded.named, options);
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    vector_each (result, &results) {
        if (!inputs.binary || result->binary == inputs.binary)
            add_binary(view, result, options);
    }
    finish(view, options);
    return json_array_size(json_object_get(view->json, "binaries")) ||
           !console_error(error_new("%s has no samples in any file", path));
}

void view_deinit(struct view *view)
{
    json_decref(view->json);
    vector_each (binary, &view->binaries)
        binary_view_destroy(*binary);
    vector_free(&view->binaries);
    string_list_free(&view->logs_used);
}
