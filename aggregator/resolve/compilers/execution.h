// How often each instruction ran.
#pragma once

#include "aggregator/resolve/linked.h"
#include "elf/debug_info/debug_info.h"

// A straight run within one function; `end` is its last instruction.
struct run {
    link_addr start, end;
    uint64_t count;
};

struct transfer {
    struct site from, to;
    uint64_t count;
};

struct executed {
    link_addr address;
    uint32_t length;
    uint64_t count;
};

typedef VECTOR(struct run) run_list;
typedef VECTOR(struct transfer) transfer_list;
typedef VECTOR(struct executed) executed_list;

// The runs of a profile, and its branches to the start of a function. From plain samples both are
// estimates: a block runs as often as its mean instruction was sampled, and makes its direct calls.
void execution_of(struct linked_profile *linked, run_list *runs, transfer_list *entries);

// Replaces the contents of `list` with the instructions that ran, by address.
void execution_count(struct flow_cache *flows, const run_list *runs, executed_list *list);
// Appends all the instructions in the range, each with that count.
void execution_append(struct flow_cache *flows, struct code_range range, uint64_t count,
                      executed_list *list);
