#include "aggregator/formats/summary.h"

#include "aggregator/formats/format.h"
#include "aggregator/formats/json.h"
#include "aggregator/model/stop_times.h"
#include "base/text.h"

static const char *const SYMBOL_SOURCES[] = {[SYMBOLS_NONE] = "none",
                                             [SYMBOLS_OWN] = "own",
                                             [SYMBOLS_DEBUG_FILE] = "debug file",
                                             [SYMBOLS_KALLSYMS] = "kallsyms"};

static const char *const LANGUAGES[] = {
    [LANGUAGE_OTHER] = "other", [LANGUAGE_GO] = "go", [LANGUAGE_RUST] = "rust"};

static json_t *texts(const string_list *list)
{
    json_t *array = json_array();
    vector_each (item, list)
        json_array_append_new(array, json_text(*item));
    return array;
}

// Follows a dotted name through nested objects, making them as needed. Takes over `value`.
static void set_nested(json_t *object, const char *name, json_t *value)
{
    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        size_t length = (size_t)(dot - name);
        if (!json_is_object(json_object_getn(object, name, length)))
            json_object_setn_new(object, name, length, json_object());
        object = json_object_getn(object, name, length);
    }
    json_object_set_new(object, name, value);
}

static void set_counters(json_t *object, const counter_set *counters)
{
    vector_each (counter, counters)
        set_nested(object, counter->name, json_count(counter->value));
}

json_t *summary_of_check(const struct self_check *check)
{
    return json_pack("{so sf sf sf so}", "flaws", texts(&check->flaws), "impossible",
                     check->impossible, "unbalanced", check->unbalanced, "unseen", check->unseen,
                     "control_samples", json_count(check->control_samples));
}

json_t *summary_of_novelty(struct convergence convergence)
{
    return convergence.has_branches && !convergence.is_blind ? json_real(convergence.novelty)
                                                             : json_null();
}

static void set_analysis(json_t *row, const struct binary_result *result)
{
    json_t *dropped = json_object();
    set_counters(dropped, &result->dropped);
    json_t *fields =
        json_pack("{so sf ss so sb sb so so ss sb sb}", "functions_hit",
                  json_count(result->coverage.functions_hit), "density", result->coverage.density,
                  "symbols", SYMBOL_SOURCES[result->symbols], "debug_file",
                  json_text(result->debug_file), "relocations", result->has_relocations,
                  "translated", result->translated, "check", summary_of_check(&result->check),
                  "dropped", dropped, "language", LANGUAGES[result->language], "probes",
                  result->has_probes, "flow_sensitive", result->is_flow_sensitive);
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value)
    {
        json_object_set(row, key, result->analysed ? value : json_null());
    }
    json_decref(fields);
}

static json_t *row_of(const struct binary_result *result)
{
    const struct binary *binary = result->binary;
    AUTO_FREE char *tag = binary_id_tag(&binary->id);
    json_t *row = json_pack("{so so so so ss so so sf}", "name", json_text(result->name), "path",
                            json_text(result->path), "paths", texts(&binary->paths), "build_id",
                            json_text(*binary->id.build_id ? binary->id.build_id : NULL), "id", tag,
                            "samples", json_count(binary->samples), "branches",
                            json_count(result->branches), "share", result->share);
    json_object_set_new(row, "executions", json_estimate(result->executions));
    json_object_set_new(row, "novelty", summary_of_novelty(result->convergence));
    set_analysis(row, result);
    json_object_set_new(row, "gcc_version",
                        result->gcc_version ? json_count(result->gcc_version) : json_null());
    json_object_set_new(row, "files", texts(&result->files));
    json_t *checksums = json_array();
    vector_each (checksum, &result->checksums)
        json_array_append_new(checksums, json_count(*checksum));
    json_object_set_new(row, "checksums", checksums);
    json_object_set_new(row, "problem", json_text(result->problem));
    return row;
}

static void set_window_figures(json_t *summary, const counter_set *counters)
{
    set_nested(summary, "windows.full_depth_share",
               json_real((double)counters_get(counters, COUNTER_FULL_WINDOWS) /
                         (double)counters_get(counters, COUNTER_WINDOWS)));
    json_object_del(json_object_get(summary, "windows"), strchr(COUNTER_STOP_TIMES, '.') + 1);
    if (stop_times_quantile(counters, 1))
        set_nested(summary, "windows.stop_us",
                   json_pack("{sI sI sI}", "median", (json_int_t)stop_times_quantile(counters, 0.5),
                             "p99", (json_int_t)stop_times_quantile(counters, 0.99), "longest",
                             (json_int_t)stop_times_quantile(counters, 1)));
}

void summary_write(FILE *out, const struct run_description *run, const struct profile *profile,
                   const result_list *results)
{
    json_t *command = json_array(), *rows = json_array();
    for (char *const *word = run->command; word && *word; word++)
        json_array_append_new(command, json_text(*word));
    vector_each (result, results)
        json_array_append_new(rows, row_of(result));

    json_t *summary =
        json_pack("{si so so sb so so so so so so}", "version", 1, "command", command, "target",
                  json_text(run->target), "kernel", run->kernel, "source", json_text(run->source),
                  "source_reason", json_text(run->reason), "event", json_text(run->event),
                  "tracker", json_text(run->tracker), "tracker_reason",
                  json_text(run->tracker_reason), "ended_by", json_text(run->ended_by));
    json_object_set_new(summary, "failed", json_boolean(run->failed_at_once || run->lacks_named));
    // Present even when nothing was dropped, so that scripts need not test for them.
    set_nested(summary, "samples.dropped", json_object());
    set_nested(summary, "branches.dropped", json_object());
    set_nested(summary, "ranges.dropped", json_object());
    if (counters_get(&profile->counters, COUNTER_WORKERS))
        set_nested(summary, "windows.skipped", json_object());
    set_counters(summary, &profile->counters);
    if (counters_get(&profile->counters, COUNTER_WINDOWS))
        set_window_figures(summary, &profile->counters);
    json_object_set_new(summary, "binaries", rows);
    json_dumpf(summary, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(summary);
}

static uint64_t number_in(const json_t *row, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(row, key));
}

static struct self_check check_in(const json_t *object)
{
    struct self_check check = {json_number_value(json_object_get(object, "unbalanced")),
                               json_number_value(json_object_get(object, "unseen")),
                               number_in(object, "control_samples"),
                               json_number_value(json_object_get(object, "impossible")),
                               {0}};
    const json_t *flaws = json_object_get(object, "flaws");
    for (size_t i = 0; i < json_array_size(flaws); i++)
        vector_push(&check.flaws,
                    text_printable(json_string_value(json_array_get(flaws, i)) ?: ""));
    return check;
}

static struct binary_result result_in(const json_t *row)
{
    struct binary_result result = {
        .branches = number_in(row, "branches"),
        .analysed = json_is_integer(json_object_get(row, "functions_hit")),
        .coverage = {number_in(row, "functions_hit"),
                     json_number_value(json_object_get(row, "density"))},
        .check = check_in(json_object_get(row, "check")),
        .has_relocations = json_is_true(json_object_get(row, "relocations")),
        .has_probes = json_is_true(json_object_get(row, "probes")),
        .is_flow_sensitive = json_is_true(json_object_get(row, "flow_sensitive")),
        .gcc_version = (unsigned)number_in(row, "gcc_version"),
        .translated = json_is_true(json_object_get(row, "translated")),
        .debug_file =
            *json_text_in(row, "debug_file") ? xstrdup(json_text_in(row, "debug_file")) : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(SYMBOL_SOURCES); i++) {
        if (strcmp(json_text_in(row, "symbols"), SYMBOL_SOURCES[i]) == 0)
            result.symbols = (enum symbol_source)i;
    }
    for (size_t i = 0; i < COUNT_OF(LANGUAGES); i++) {
        if (strcmp(json_text_in(row, "language"), LANGUAGES[i]) == 0)
            result.language = (enum language)i;
    }
    const char *reason;
    json_t *value;
    json_object_foreach(json_object_get(row, "dropped"), reason, value)
    {
        counters_add(&result.dropped, reason, (uint64_t)json_integer_value(value));
    }
    const json_t *files = json_object_get(row, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_array_get(files, i));
        if (name && !strchr(name, '/') && format_of_file(name))
            vector_push(&result.files, xstrdup(name));
    }
    const json_t *checksums = json_object_get(row, "checksums");
    for (size_t i = 0; i < json_array_size(checksums); i++)
        vector_push(&result.checksums, (uint32_t)json_integer_value(json_array_get(checksums, i)));
    return result;
}

static struct earlier_row row_in(const json_t *row)
{
    const char *path = json_string_value(json_array_get(json_object_get(row, "paths"), 0));
    return (struct earlier_row){.tag = xstrdup(json_text_in(row, "id")),
                                .first_path = xstrdup(path ?: ""),
                                .samples = number_in(row, "samples"),
                                .was_profiled = json_array_size(json_object_get(row, "files")) &&
                                                !*json_text_in(row, "problem"),
                                .is_complete = json_is_string(json_object_get(row, "language")),
                                .result = result_in(row)};
}

bool summary_read(int fd, earlier_summary *rows, bool *run_failed)
{
    int copy = dup(fd);
    FILE *in = copy < 0 ? NULL : fdopen(copy, "re");
    json_t *summary = in ? json_loadf(in, 0, NULL) : NULL;
    if (in)
        fclose(in);
    const json_t *binaries = json_object_get(summary, "binaries");
    bool is_summary = json_is_array(binaries) &&
                      json_is_integer(json_object_get(summary, "version")) &&
                      json_object_get(summary, "source_reason");
    for (size_t i = 0; is_summary && i < json_array_size(binaries); i++)
        vector_push(rows, row_in(json_array_get(binaries, i)));
    *run_failed = is_summary && json_is_true(json_object_get(summary, "failed"));
    json_decref(summary);
    return is_summary;
}

void earlier_summary_free(earlier_summary *rows)
{
    vector_each (row, rows) {
        free(row->tag);
        free(row->first_path);
        binary_result_deinit(&row->result);
    }
    vector_free(rows);
}
