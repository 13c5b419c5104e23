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

// Both replace the contents of `list`, by address. This one leaves out what did not run.
void execution_count(struct flow_cache *flows, const run_list *runs, executed_list *list);
// All the instructions in the range, with counts of 0.
void execution_list(struct flow_cache *flows, struct code_range range, executed_list *list);
