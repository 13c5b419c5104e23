// GCC may split a function into a head, which it inlines, and a body NAME.part.N, which the head
// calls. Given a profile it splits nothing, inlines the whole function where the head was, and
// looks for the body's counts there. So each inlined head gets its share of them.
#pragma once

#include "aggregator/resolve/compilers/records.h"

// All zeros is an empty one.
struct split_bodies {
    struct u64_map by_record;
    VECTOR(struct split_body *) all;
};

// The record to count a body in. `name` is the whole function's, and `address` the body's own.
struct record *split_bodies_record(struct split_bodies *bodies, struct source_profile *profile,
                                   const char *name, uint64_t address);
// `head` is the record of the inlined head that called it, or NULL for any other caller.
void split_bodies_count_call(struct split_bodies *bodies, struct record *body, struct record *head,
                             uint64_t count);
// Moves their counts to where GCC looks for them, and leaves `bodies` empty.
void split_bodies_rejoin(struct split_bodies *bodies, struct source_profile *profile);
