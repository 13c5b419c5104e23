#include "tools/report/view.h"

#include "aggregator/export/ranking.h"
#include "aggregator/formats/bolt.h"
#include "aggregator/formats/json.h"
#include "aggregator/formats/summary.h"
#include "aggregator/resolve/heat.h"
#include "aggregator/resolve/result/resolved_binary.h"
#include "aggregator/resolve/translation.h"
#include "base/text.h"
#include "tools/common/advice.h"
#include "tools/common/console.h"
#include "tools/report/names.h"
#include "tools/report/tables.h"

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

static json_t *buckets_in(const struct heat *heat, const struct heat_section *section)
{
    json_t *pairs = json_array();
    uint64_t first = section->start.v / HEAT_LINE_BYTES;
    vector_each (bucket, &heat->buckets) {
        if (heat_section_of(heat, bucket->start) == section)
            json_array_append_new(
                pairs, json_pack("[oo]", json_count(bucket->start.v / HEAT_LINE_BYTES - first),
                                 json_count(bucket->count)));
    }
    return pairs;
}

static void add_heat(json_t *row, const struct binary *binary, const struct function_table *table,
                     bool with_buckets)
{
    AUTO(heat_deinit) struct heat lines, pages;
    heat_measure(&lines, binary, table);
    heat_coarsen(&pages, &lines, HEAT_PAGE_BYTES);
    json_t *sections = json_array();
    uint64_t code_bytes = 0;
    vector_each (section, &lines.sections) {
        code_bytes += section->end.v - section->start.v;
        json_t *entry = json_pack(
            "{so so so sf sf}", "name", json_text(section->name), "address",
            json_address(section->start.v), "bytes", json_count(section->end.v - section->start.v),
            "share", (double)section->count / (double)(lines.total ?: 1), "utilisation",
            (double)section->buckets_hit / (double)section->buckets);
        if (with_buckets)
            json_object_set_new(entry, "lines", buckets_in(&lines, section));
        json_array_append_new(sections, entry);
    }
    json_object_set_new(row, "sections", sections);
    json_object_set_new(row, "code",
                        json_pack("{so so so so so}", "bytes", json_count(code_bytes), "bytes_hit",
                                  json_count(lines.buckets.count * HEAT_LINE_BYTES), "pages_hit",
                                  json_count(pages.buckets.count), "hot_bytes",
                                  json_count(heat_buckets_holding(&lines, 0.99) * HEAT_LINE_BYTES),
                                  "hot_pages", json_count(heat_buckets_holding(&pages, 0.99))));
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
    add_heat(row, binary, &resolved.linked.functions, options->with_heat);
    struct binary_view counted = {.name = xstrdup(result->name)};
    error_free(symbolized_profile_add_linked(&counted.counts, &resolved.linked, &resolved.edges));
    measure_time(&counted.time, &resolved.linked);
    names_add_exported(&counted, &resolved.linked.functions);
    tables_add(row, &counted, options->top);
    vector_push(&view->binaries, counted);
}

static void add_named(struct view *view, const char *path, struct symbolized_profile *named,
                      size_t top)
{
    struct binary_view counted = {.name = text_file_name(path), .counts = *named};
    *named = (struct symbolized_profile){0};
    json_t *row = json_pack("{so so sf sn}", "name", json_text(counted.name), "path",
                            json_text(path), "share", 1.0, "problem");
    tables_add(row, &counted, top);
    json_array_append_new(json_object_get(view->json, "binaries"), row);
    vector_push(&view->binaries, counted);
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
    if (inputs.loaded.named.counts.count)
        add_named(view, path, &inputs.loaded.named, options->top);
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    vector_each (result, &results) {
        if (!inputs.binary || result->binary == inputs.binary)
            add_binary(view, result, options);
    }
    return json_array_size(json_object_get(view->json, "binaries")) ||
           !console_error(error_new("%s has no samples in any file", path));
}

void view_deinit(struct view *view)
{
    json_decref(view->json);
    vector_each (binary, &view->binaries) {
        free(binary->name);
        symbolized_profile_clear(&binary->counts);
        symbolized_profile_clear(&binary->time);
        u64_map_each (slot, &binary->exported)
            free(slot->pointer);
        u64_map_clear(&binary->exported);
    }
    vector_free(&view->binaries);
}
