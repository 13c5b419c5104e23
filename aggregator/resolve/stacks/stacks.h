// A binary's counts as call stacks, such as a CPU profiler takes.
#pragma once

#include "aggregator/resolve/linked.h"
#include "elf/debug_info/debug_info.h"
#include "elf/language.h"

struct stack {
    link_addr_list frames; // an instruction, and then the calls that led to it
    uint64_t count;        // of plain samples, or else of instructions that ran; may be 0
};

typedef VECTOR(struct stack) stack_list;

// Fills an empty list. With `contexts` the callers are those that were recorded. Without, a stack
// has one caller at most, besides a wrapper: a function's counts are shared out among the calls to
// it, by how often each was made. `lines` may be NULL; with it, one instruction stands for all of a
// source position.
void stacks_of(struct linked_profile *linked, const struct context_tree *contexts,
               struct debug_info *lines, enum language language, stack_list *stacks);
void stack_list_free(stack_list *stacks);
