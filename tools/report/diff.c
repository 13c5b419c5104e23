#include "tools/report/diff.h"

#include "aggregator/formats/json.h"
#include "tools/report/names.h"
#include "tools/report/tables.h"

#include <math.h>

struct shares {
    const struct binary_view *binary;
    const char *symbol;
    double of[2];
};

struct comparison {
    VECTOR(struct shares) rows;
    struct u64_map row_of; // hash of a place or an edge -> its index, plus 1
};

static void comparison_deinit(struct comparison *comparison)
{
    vector_free(&comparison->rows);
    u64_map_clear(&comparison->row_of);
}

static uint64_t hash_site(const struct binary_view *binary, struct symbolized_site site)
{
    AUTO_FREE char *bare = site.name ? names_bare(binary, site.name) : NULL;
    return hash_u64(hash_text(bare ?: "") + site.offset);
}

static void add_side(struct comparison *comparison, int side, const struct binary_view *binary,
                     const struct symbolized_profile *profile)
{
    double total = 0;
    vector_each (count, &profile->counts)
        total += count->from.kind < SITE_UNKNOWN_DATA ? (double)count->count : 0;
    vector_each (count, &profile->counts) {
        if (count->from.kind >= SITE_UNKNOWN_DATA || !count->count)
            continue;
        uint64_t *row =
            &u64_map_insert(&comparison->row_of,
                            hash_u64(hash_site(binary, count->from)) + hash_site(binary, count->to))
                 ->count;
        if (!*row) {
            vector_push(&comparison->rows, (struct shares){binary, .symbol = count->from.name});
            *row = comparison->rows.count;
        }
        comparison->rows.items[*row - 1].of[side] += (double)count->count / total;
    }
}

static double overlap(const struct comparison *comparison)
{
    double sum = 0;
    vector_each (row, &comparison->rows)
        sum += fmin(row->of[0], row->of[1]);
    return sum;
}

static int most_moved_first(const void *left, const void *right)
{
    const struct shares *a = left, *b = right;
    return COMPARE(fabs(b->of[1] - b->of[0]), fabs(a->of[1] - a->of[0]))
               ?: strcmp(a->symbol, b->symbol);
}

static json_t *compare_binaries(const struct binary_view *a, const struct binary_view *b,
                                size_t top)
{
    AUTO(comparison_deinit) struct comparison edges = {0}, functions = {0};
    AUTO(symbolized_profile_clear) struct symbolized_profile totals_a = {0}, totals_b = {0};
    bool by_time = a->time.counts.count && b->time.counts.count;
    tables_sum_by_function(&totals_a, by_time ? &a->time : &a->counts);
    tables_sum_by_function(&totals_b, by_time ? &b->time : &b->counts);
    add_side(&functions, 0, a, &totals_a);
    add_side(&functions, 1, b, &totals_b);
    double function_overlap = overlap(&functions);
    vector_sort(&functions.rows, most_moved_first);
    json_t *moved = json_array();
    for (size_t i = 0; i < functions.rows.count && i < top; i++) {
        const struct shares *row = &functions.rows.items[i];
        if (row->of[0] != row->of[1])
            json_array_append_new(moved,
                                  json_pack("{so sf sf sf}", "name",
                                            names_shown(row->binary, row->symbol), "a", row->of[0],
                                            "b", row->of[1], "change", row->of[1] - row->of[0]));
    }
    // A translated fall-through starts at its block, and any other at the last instruction.
    bool have_edges =
        a->counts.has_branches && b->counts.has_branches && a->counts.bolted == b->counts.bolted;
    if (have_edges) {
        add_side(&edges, 0, a, &a->counts);
        add_side(&edges, 1, b, &b->counts);
    }
    return json_pack("{so so sf so so}", "a", json_text(a->name), "b", json_text(b->name),
                     "function_overlap", function_overlap, "edge_overlap",
                     have_edges ? json_real(overlap(&edges)) : json_null(), "moved", moved);
}

json_t *diff_compare(const struct view *a, const struct view *b, size_t top)
{
    json_t *rows = json_array();
    // The hottest may have been renamed, as by llvm-bolt, while the libraries were not.
    bool hottest_have_partners = false;
    vector_each (ours, &a->binaries) {
        vector_each (theirs, &b->binaries) {
            if (strcmp(ours->name, theirs->name) != 0)
                continue;
            json_array_append_new(rows, compare_binaries(ours, theirs, top));
            hottest_have_partners |= ours == a->binaries.items || theirs == b->binaries.items;
        }
    }
    if (!hottest_have_partners && a->binaries.count && b->binaries.count)
        json_array_insert_new(rows, 0, compare_binaries(a->binaries.items, b->binaries.items, top));
    return rows;
}
