#include "tools/report/diff.h"

#include "aggregator/formats/json.h"
#include "aggregator/model/build_id.h"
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

// Local functions of one name are told apart by their source files, where both builds state those.
static uint64_t hash_function(const struct profiled_function *function, bool with_file)
{
    AUTO_FREE char *bare = names_bare(function->binary, function->symbol);
    return hash_u64(hash_text(bare)) + (with_file ? hash_text(function->source_file ?: "") : 0);
}

static void pair_functions(const struct binary_view *a, const struct binary_view *b, bool by_file)
{
    AUTO(u64_map_clear) struct u64_map theirs = {0};
    vector_each (function, &b->functions) {
        if ((*function)->partner)
            continue;
        struct u64_slot *slot = u64_map_insert(&theirs, hash_function(*function, by_file));
        slot->pointer = slot->pointer ?: *function;
    }
    vector_each (each, &a->functions) {
        struct profiled_function *ours = *each;
        struct profiled_function *partner =
            ours->partner ? NULL : u64_map_pointer(&theirs, hash_function(ours, by_file));
        if (!partner || partner->partner)
            continue;
        if (!by_file && ours->source_file && partner->source_file &&
            strcmp(ours->symbol, partner->symbol) != 0)
            continue;
        ours->partner = partner;
        partner->partner = ours;
    }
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
    pair_functions(a, b, true);
    pair_functions(a, b, false);
    return json_pack("{so so so so sf so so}", "a", json_text(a->name), "b", json_text(b->name),
                     "a_index", json_count(a->index), "b_index", json_count(b->index),
                     "function_overlap", function_overlap, "edge_overlap",
                     have_edges ? json_real(overlap(&edges)) : json_null(), "moved", moved);
}

// From the surest sign that two binaries are one program to the weakest.
enum kinship {
    KIN_REWRITTEN, // by llvm-bolt, which flips a bit of the build ID
    KIN_SAME_BUILD,
    KIN_SAME_NAME,
    KIN_HOTTEST,
    KINSHIP_COUNT,
};

static bool are_kin(const struct view *a, size_t i, const struct view *b, size_t j,
                    enum kinship kinship)
{
    const struct binary_view *ours = a->binaries.items[i], *theirs = b->binaries.items[j];
    switch (kinship) {
    case KIN_REWRITTEN:
        return build_id_is_flipped(ours->build_id, theirs->build_id);
    case KIN_SAME_BUILD:
        return build_id_matches(ours->build_id, theirs->build_id);
    case KIN_SAME_NAME:
        return strcmp(ours->name, theirs->name) == 0;
    default:
        return !i && !j;
    }
}

json_t *diff_compare(const struct view *a, const struct view *b, size_t top)
{
    AUTO_FREE const struct binary_view **partners =
        (const struct binary_view **)xcalloc(a->binaries.count, sizeof *partners);
    AUTO_FREE bool *is_taken = xcalloc(b->binaries.count, sizeof *is_taken);
    for (enum kinship kinship = 0; kinship < KINSHIP_COUNT; kinship++) {
        for (size_t i = 0; i < a->binaries.count; i++) {
            for (size_t j = 0; !partners[i] && j < b->binaries.count; j++) {
                if (is_taken[j] || !are_kin(a, i, b, j, kinship))
                    continue;
                partners[i] = b->binaries.items[j];
                is_taken[j] = true;
            }
        }
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < a->binaries.count; i++) {
        if (partners[i])
            json_array_append_new(rows, compare_binaries(a->binaries.items[i], partners[i], top));
    }
    return rows;
}
