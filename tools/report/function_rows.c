#include "tools/report/function_rows.h"

#include "aggregator/formats/json.h"
#include "tools/report/names.h"

#include <math.h>

static json_t *per_thousand(double count, double instructions)
{
    return instructions > 0 ? json_real(1000 * count / instructions) : json_null();
}

void function_rows_add_executed(json_t *row, const struct binary_view *binary,
                                const struct branch_figures *executed)
{
    // An .fdata does not tell taken branches from fall-throughs.
    bool has_taken = binary->executed.taken_branches > 0;
    json_object_update_new(
        row,
        json_pack("{so so so so}", "instructions",
                  executed->instructions > 0 ? json_estimate(executed->instructions) : json_null(),
                  "taken_branches",
                  has_taken ? json_estimate(executed->taken_branches) : json_null(),
                  "taken_per_1000", per_thousand(executed->taken_branches, executed->instructions),
                  "jumps_per_1000", per_thousand(executed->taken_jumps, executed->instructions)));
}

static json_t *count_if(bool is_measured, uint64_t count)
{
    return is_measured ? json_count(count) : json_null();
}

json_t *function_row(const struct profiled_function *function)
{
    const struct binary_view *binary = function->binary;
    bool is_missed = function->weight == 0 && function->missed_share > 0;
    json_t *row =
        json_pack("{so so so so so so so so}", "name", names_shown(binary, function->symbol),
                  "share", is_missed ? json_null() : json_real(function_share(function)), "address",
                  function->size ? json_address(function->address.v) : json_null(), "bytes",
                  count_if(function->size, function->size), "calls",
                  count_if(binary->counts.has_branches, function->entries), "cache_lines",
                  count_if(function->cache_lines, function->cache_lines), "pages",
                  count_if(function->pages, function->pages), "notes",
                  function->notes ? json_incref(function->notes) : json_array());
    function_rows_add_executed(row, binary, &function->executed);
    return row;
}

static json_t *call_rows(const struct binary_view *binary, const call_list *calls, size_t top)
{
    if (!binary->counts.has_branches)
        return json_null();
    json_t *rows = json_array();
    for (size_t i = 0; i < calls->count && i < top; i++) {
        const struct profiled_function *other = calls->items[i].function;
        const struct binary_view *home = other->binary;
        if (other->import || other->is_placeholder)
            home = other->library;
        json_array_append_new(rows, json_pack("{so so so}", "name",
                                              names_shown(other->binary, other->symbol), "binary",
                                              json_text(home ? home->name : NULL), "count",
                                              json_count(calls->items[i].count)));
    }
    return rows;
}

json_t *function_row_in_full(const struct profiled_function *function, size_t top)
{
    const struct binary_view *binary = function->binary;
    json_t *row = function_row(function);
    json_object_update_new(
        row,
        json_pack("{so so so so sn sn}", "symbol", json_text(function->symbol), "binary",
                  json_text(binary->name), "callers", call_rows(binary, &function->callers, top),
                  "callees", call_rows(binary, &function->callees, top), "blocks", "lines"));
    if (function->listing)
        json_object_update(row, function->listing);
    return row;
}

static int most_affected_first(const void *left, const void *right)
{
    const struct profiled_function *a = *(const struct profiled_function *const *)left;
    const struct profiled_function *b = *(const struct profiled_function *const *)right;
    return COMPARE(fmax(function_share(b), b->missed_share),
                   fmax(function_share(a), a->missed_share))
               ?: COMPARE(a->rank, b->rank);
}

json_t *function_rows_with_notes(const struct binary_view *binary, size_t top)
{
    AUTO_VECTOR function_list noted = {0};
    vector_each (function, &binary->functions) {
        if ((*function)->notes)
            vector_push(&noted, *function);
    }
    vector_sort(&noted, most_affected_first);
    json_t *rows = json_array();
    for (size_t i = 0; i < noted.count && i < top; i++)
        json_array_append_new(rows, function_row(noted.items[i]));
    return rows;
}
