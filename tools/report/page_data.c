#include "tools/report/page_data.h"

#include "aggregator/formats/json.h"
#include "tools/report/function_rows.h"

#include <zlib.h>

static json_t *base64(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    AUTO_FREE char *text = xcalloc(size / 3 + 2, 4);
    size_t length = 0;
    uint32_t bits = 0, held = 0;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | bytes[i];
        for (held += 8; held >= 6; held -= 6)
            text[length++] = digits[bits >> (held - 6) & 63];
    }
    if (held)
        text[length++] = digits[bits << (6 - held) & 63];
    while (length % 4)
        text[length++] = '=';
    return json_stringn_nocheck(text, length);
}

json_t *page_data_pack(const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(6));
    if (!text)
        out_of_memory();
    uLongf size = compressBound(strlen(text));
    AUTO_FREE uint8_t *packed = xcalloc(size, 1);
    if (compress(packed, &size, (const uint8_t *)text, strlen(text)) != Z_OK)
        out_of_memory();
    return base64(packed, size);
}

// A function is known by the index of its binary, and its own in that.
static json_t *reference_to(const struct profiled_function *function)
{
    return function
               ? json_pack("[oo]", json_count(function->binary->index), json_count(function->rank))
               : NULL;
}

// Each is a reference, followed by the count.
static json_t *call_rows(const call_list *calls)
{
    json_t *rows = json_array();
    vector_each (call, calls) {
        json_t *row = reference_to(call->function);
        json_array_append_new(row, json_count(call->count));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *row_of(const struct profiled_function *function, json_t *listings)
{
    json_t *row = function_row(function);
    json_object_del(row, "instructions");
    json_object_del(row, "taken_branches");
    json_object_update_new(
        row, json_pack("{so so so* so* so* so* so*}", "callers", call_rows(&function->callers),
                       "callees", call_rows(&function->callees), "placeholder",
                       function->is_placeholder ? json_true() : NULL, "import",
                       function->import ? json_true() : NULL, "library",
                       function->library ? json_text(function->library->name) : NULL, "target",
                       reference_to(function->target), "partner", reference_to(function->partner)));
    if (function->missed_share > 0)
        json_object_set_new(row, "missed_share", json_real(function->missed_share));
    json_object_set_new(row, "hot_part_bytes", json_count(function->hot_part_size));
    if (json_is_string(function->listing)) {
        json_object_set_new(row, "listing", json_count(json_array_size(listings)));
        json_array_append(listings, function->listing);
    }
    return row;
}

// Moves the sections, which hold the heat maps, out of `profile`, and drops the tables that the
// functions replace.
static json_t *pack_profile(const struct view *view, json_t *profile, json_t *listings)
{
    json_auto_t *binaries = json_object();
    vector_each (each, &view->binaries) {
        const struct binary_view *binary = *each;
        json_t *row = json_array_get(json_object_get(profile, "binaries"), binary->index);
        json_t *functions = json_array();
        vector_each (function, &binary->functions)
            json_array_append_new(functions, row_of(*function, listings));
        AUTO_FREE char *index = xasprintf("%zu", binary->index);
        json_object_set_new(
            binaries, index,
            json_pack("{so sO*}", "all", functions, "sections", json_object_get(row, "sections")));
        json_object_del(row, "sections");
        json_object_del(row, "functions");
        json_object_del(row, "noted");
    }
    return page_data_pack(binaries);
}

json_t *page_data_build(const json_t *report, const struct view *a, const struct view *b)
{
    json_t *copy = json_deep_copy(report), *listings = json_array();
    const json_t *profiles = json_object_get(copy, "profiles");
    for (size_t i = 0; i < json_array_size(profiles); i++) {
        json_t *profile = json_array_get(profiles, i);
        json_object_set_new(profile, "packed", pack_profile(i ? b : a, profile, listings));
    }
    return json_pack("{so so}", "report", copy, "listings", listings);
}
