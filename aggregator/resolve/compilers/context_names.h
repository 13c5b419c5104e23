// Finds the record for code in a context. The calls of the context become frames of source, with
// what was inlined among them and with repeats removed.
#pragma once

#include "aggregator/resolve/compilers/source_keys.h"
#include "aggregator/resolve/compilers/tail_calls.h"

struct source_frame {
    const char *name;
    source_key site; // of its call to the next
};

// Set the first two fields, start `tail_calls`, and zero the rest.
struct context_names {
    struct source_keys *source_keys;
    const struct context_tree *tree;
    struct tail_calls tail_calls;

    VECTOR(struct site) calls;          // of the selected context, innermost first
    VECTOR(struct source_frame) frames; // outermost first
    struct u64_map records;             // in that context, by scope
    struct u64_map sizes, measured;     // bytes by scope, and the functions whose scopes those are
};

void context_names_select(struct context_names *names, context_id context);
// `scope` is that of the code at `address`. Returns NULL if `scope` is NULL or has no name.
struct record *context_names_record(struct context_names *names, link_addr address,
                                    const struct scope *scope);
void context_names_deinit(struct context_names *names);
