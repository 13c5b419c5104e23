// What the report keeps of a binary once its file is closed.
#pragma once

#include "aggregator/resolve/symbolized.h"

#include <jansson.h>

// Weighted counts of what ran in a function or a binary.
struct branch_figures {
    double instructions;
    double taken_branches; // with calls and returns
    double taken_jumps;    // without them; block layout changes only these
};

struct call {
    struct profiled_function *function; // the other end
    uint64_t count;
};

typedef VECTOR(struct call) call_list;

enum name_match {
    MATCH_NONE,
    MATCH_PART,
    MATCH_WHOLE,
};

// A function, together with the cold parts that llvm-bolt split from it.
struct profiled_function {
    const struct binary_view *binary;
    char *symbol;        // as in an .fdata
    char *source_file;   // of a local symbol, or NULL
    bool is_placeholder; // stands for the far end of calls, and has no code here
    link_addr address;   // 0 if there is no binary
    uint64_t size, hot_part_size;
    size_t rank; // its index in the binary's list

    double weight; // bytes run, samples or branches
    // What its share would roughly be, if its counts were dropped or missed; else 0.
    double missed_share;
    struct branch_figures executed;
    uint64_t cache_lines, pages;
    uint64_t entries, entries_from_outside;
    call_list callers, callees;

    // Of a PLT stub or a GOT slot: the symbol, and what is known of where it leads.
    char *import;
    const struct binary_view *library;
    struct profiled_function *target;

    const struct profiled_function *partner; // in the other profile of a comparison
    enum name_match match;                   // with --function
    json_t *notes;                           // NULL if there are none
    json_t *listing;                         // NULL if it was not asked for
};

struct binary_view {
    char *name;
    char *build_id; // "" if there is none
    json_t *row;    // in the view's JSON, which owns it
    size_t index;   // of that row
    bool is_bolted, is_system_library;
    // What its source measured.
    bool has_runs, has_mispredicts;

    struct symbolized_profile counts;
    struct symbolized_profile time; // bytes run or samples, at offset 0 of each function
    struct u64_map exported;        // hash of a name that BOLT makes up -> the name in .dynsym

    VECTOR(struct profiled_function *) functions; // by falling weight
    double weight;
    struct branch_figures executed;
    struct u64_map definitions; // hash of a symbol in .dynsym -> its function, or NULL if not seen
    struct u64_map far_ends;    // see calls_far_end()
    struct u64_map bare_names;  // hash of a name -> how many functions have it; only with a log
};

typedef VECTOR(struct binary_view *) binary_view_list;
typedef VECTOR(const struct profiled_function *) function_list;

// Appends a function with no counts.
struct profiled_function *binary_view_add_function(struct binary_view *binary, const char *symbol);
// Sorts the functions, and sets their ranks and the binary's totals.
void binary_view_rank(struct binary_view *binary);
void binary_view_destroy(struct binary_view *binary);

static inline bool function_has_counts(const struct profiled_function *function)
{
    return function->weight > 0 || function->entries;
}

// Of the binary's weight.
static inline double function_share(const struct profiled_function *function)
{
    return function->binary->weight > 0 ? function->weight / function->binary->weight : 0;
}
