#include "tools/report/tables.h"

#include "aggregator/formats/json.h"
#include "tools/report/calls.h"
#include "tools/report/names.h"

void tables_sum_by_function(struct symbolized_profile *totals,
                            const struct symbolized_profile *counts)
{
    vector_each (count, &counts->counts) {
        if (count->from.kind == SITE_CODE)
            symbolized_profile_count(
                totals, (struct symbolized_count){.from = {count->from.name, 0, SITE_CODE},
                                                  .count = count->count});
    }
    symbolized_profile_tidy(totals);
}

// Pointers into a tidy profile, so that ties keep its order.
typedef VECTOR(const struct symbolized_count *) ranking;

static int by_count(const void *left, const void *right)
{
    const struct symbolized_count *const *a = left, *const *b = right;
    return COMPARE((*b)->count, (*a)->count) ?: COMPARE(*a, *b);
}

static int by_mispredicts(const void *left, const void *right)
{
    const struct symbolized_count *const *a = left, *const *b = right;
    return COMPARE((*b)->mispredicts, (*a)->mispredicts) ?: by_count(a, b);
}

static json_t *function_rows(const struct binary_view *binary,
                             const struct symbolized_profile *totals, size_t top)
{
    AUTO_VECTOR ranking ranked = {0};
    double sum = 0;
    vector_each (total, &totals->counts) {
        vector_push(&ranked, total);
        sum += (double)total->count;
    }
    vector_sort(&ranked, by_count);
    json_t *rows = json_array();
    for (size_t i = 0; i < ranked.count && i < top && ranked.items[i]->count; i++) {
        const char *symbol = ranked.items[i]->from.name;
        json_array_append_new(rows, json_pack("{so so sf}", "name", names_shown(binary, symbol),
                                              "symbol", json_text(symbol), "share",
                                              (double)ranked.items[i]->count / sum));
    }
    return rows;
}

static json_t *name_of_end(const struct binary_view *binary, struct symbolized_site end,
                           struct symbolized_site other_end, bool is_source)
{
    const char *far_end =
        end.kind == SITE_UNKNOWN ? calls_far_end(binary, other_end, !is_source) : NULL;
    return names_shown(binary, far_end ?: end.name);
}

static json_t *branch_row(const struct binary_view *binary, const struct symbolized_count *branch)
{
    json_t *row = json_pack(
        "{so so so so so so}", "from", name_of_end(binary, branch->from, branch->to, true),
        "from_offset", json_address(branch->from.offset), "to",
        name_of_end(binary, branch->to, branch->from, false), "to_offset",
        json_address(branch->to.offset), "count", json_count(branch->count), "mispredicts",
        binary->has_mispredicts ? json_count(branch->mispredicts) : json_null());
    if (branch->from.kind == SITE_UNKNOWN || branch->to.kind == SITE_UNKNOWN)
        json_object_set_new(row, "outside",
                            json_string(branch->from.kind == SITE_UNKNOWN ? "from" : "to"));
    return row;
}

static const char *what_is_counted(const struct binary_view *binary)
{
    if (binary->counts.has_samples)
        return "samples";
    return binary->time.counts.count ? "bytes run" : "branches";
}

void tables_add(struct binary_view *binary, size_t top)
{
    json_t *row = binary->row;
    symbolized_profile_tidy(&binary->counts);
    AUTO(symbolized_profile_clear) struct symbolized_profile totals = {0};
    bool has_time = binary->time.counts.count;
    tables_sum_by_function(&totals, has_time ? &binary->time : &binary->counts);
    json_object_set_new(row, "functions_by", json_string(what_is_counted(binary)));
    json_object_set_new(row, "functions", function_rows(binary, &totals, top));

    AUTO_VECTOR ranking ranked = {0};
    vector_each (count, &binary->counts.counts) {
        if (count->to.name && count->from.kind < SITE_UNKNOWN_DATA)
            vector_push(&ranked, count);
    }
    json_t *hottest = json_array(), *mispredicted = json_array();
    vector_sort(&ranked, by_count);
    for (size_t i = 0; i < ranked.count && i < top; i++)
        json_array_append_new(hottest, branch_row(binary, ranked.items[i]));
    vector_sort(&ranked, by_mispredicts);
    for (size_t i = 0; i < ranked.count && i < top && ranked.items[i]->mispredicts; i++)
        json_array_append_new(mispredicted, branch_row(binary, ranked.items[i]));
    json_object_set_new(row, "has_mispredicts", json_boolean(binary->has_mispredicts));
    json_object_set_new(row, "hottest_branches", hottest);
    json_object_set_new(row, "most_mispredicted", mispredicted);
}
