#include "aggregator/formats/summary.h"

#include "aggregator/formats/format.h"
#include "aggregator/window_counters.h"
#include "base/text.h"

#include <jansson.h>

static const char *const SYMBOL_SOURCES[] = {[SYMBOLS_NONE] = "none",
                                             [SYMBOLS_OWN] = "own",
                                             [SYMBOLS_DEBUG_FILE] = "debug file",
                                             [SYMBOLS_KALLSYMS] = "kallsyms"};

static json_t *text(const char *value)
{
    if (!value)
        return json_null();
    AUTO_FREE char *printable = text_printable(value);
    return json_string(printable);
}

static json_t *texts(const string_list *list)
{
    json_t *array = json_array();
    vector_each (item, list)
        json_array_append_new(array, text(*item));
    return array;
}

static json_t *number(uint64_t value)
{
    return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value);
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
        set_nested(object, counter->name, number(counter->value));
}

static void set_analysis(json_t *row, const struct binary_result *result)
{
    json_t *dropped = json_object();
    set_counters(dropped, &result->dropped);
    json_t *fields = json_pack(
        "{so sf ss so sb so}", "functions_hit", number(result->coverage.functions_hit), "density",
        result->coverage.density, "symbols", SYMBOL_SOURCES[result->symbols], "debug_file",
        text(result->debug_file), "relocations", result->has_relocations, "dropped", dropped);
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
    json_t *row = json_pack("{so so so so ss so so sf}", "name", text(result->name), "path",
                            text(result->path), "paths", texts(&binary->paths), "build_id",
                            text(*binary->id.build_id ? binary->id.build_id : NULL), "id", tag,
                            "samples", number(binary->samples), "branches",
                            number(result->branches), "share", result->share);
    set_analysis(row, result);
    json_object_set_new(row, "files", texts(&result->files));
    json_object_set_new(row, "problem", text(result->problem));
    return row;
}

void summary_write(FILE *out, const struct run_description *run, const struct profile *profile,
                   const result_list *results)
{
    json_t *command = json_array(), *rows = json_array();
    for (char *const *word = run->command; word && *word; word++)
        json_array_append_new(command, text(*word));
    vector_each (result, results)
        json_array_append_new(rows, row_of(result));

    json_t *summary = json_pack("{si so so sb so so so so so so}", "version", 1, "command", command,
                                "target", text(run->target), "kernel", run->kernel, "source",
                                text(run->source), "source_reason", text(run->reason), "event",
                                text(run->event), "tracker", text(run->tracker), "tracker_reason",
                                text(run->tracker_reason), "ended_by", text(run->ended_by));
    // Present even when nothing was dropped, so that scripts need not test for them.
    set_nested(summary, "samples.dropped", json_object());
    set_nested(summary, "branches.dropped", json_object());
    set_nested(summary, "ranges.dropped", json_object());
    double windows = (double)counters_get(&profile->counters, COUNTER_WINDOWS);
    if (counters_get(&profile->counters, COUNTER_WORKERS))
        set_nested(summary, "windows.skipped", json_object());
    set_counters(summary, &profile->counters);
    if (windows)
        set_nested(
            summary, "windows.full_depth_share",
            json_real((double)counters_get(&profile->counters, COUNTER_FULL_WINDOWS) / windows));
    json_object_set_new(summary, "binaries", rows);
    json_dumpf(summary, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(summary);
}

static uint64_t number_in(const json_t *row, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(row, key));
}

static const char *text_in(const json_t *row, const char *key)
{
    return json_string_value(json_object_get(row, key)) ?: "";
}

static struct binary_result result_in(const json_t *row)
{
    struct binary_result result = {
        .branches = number_in(row, "branches"),
        .analysed = json_is_integer(json_object_get(row, "functions_hit")),
        .coverage = {number_in(row, "functions_hit"),
                     json_number_value(json_object_get(row, "density"))},
        .has_relocations = json_is_true(json_object_get(row, "relocations")),
        .debug_file = *text_in(row, "debug_file") ? xstrdup(text_in(row, "debug_file")) : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(SYMBOL_SOURCES); i++) {
        if (strcmp(text_in(row, "symbols"), SYMBOL_SOURCES[i]) == 0)
            result.symbols = (enum symbol_source)i;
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
    return result;
}

void summary_read(int fd, earlier_summary *rows)
{
    int copy = dup(fd);
    FILE *in = copy < 0 ? NULL : fdopen(copy, "re");
    json_t *summary = in ? json_loadf(in, 0, NULL) : NULL;
    if (in)
        fclose(in);
    const json_t *binaries = json_object_get(summary, "binaries");
    for (size_t i = 0; i < json_array_size(binaries); i++) {
        const json_t *row = json_array_get(binaries, i);
        vector_push(rows, (struct earlier_row){xstrdup(text_in(row, "id")),
                                               number_in(row, "samples"), result_in(row)});
    }
    json_decref(summary);
}

void earlier_summary_free(earlier_summary *rows)
{
    vector_each (row, rows) {
        free(row->tag);
        binary_result_deinit(&row->result);
    }
    vector_free(rows);
}
