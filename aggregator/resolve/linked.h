// One binary's counts at link addresses, tied to its functions and checked against its code. What
// the code rules out is dropped here, because one bad line costs a function its whole profile.
#pragma once

#include "aggregator/model/binary.h"
#include "aggregator/model/counters.h"
#include "elf/flow.h"

struct site {
    link_addr address;               // 0 outside the binary
    const struct function *function; // NULL outside every function
};

static inline uint32_t site_offset(struct site site)
{
    return site.function ? (uint32_t)(site.address.v - site.function->start.v) : 0;
}

struct linked_trace {
    struct site from, to;
    link_addr end; // of the straight run from `to`, in the same function
    bool has_branch, has_range;
    bool is_return;
    uint64_t count, mispredicts, observed; // as in struct trace
};

// How profiles name the event behind plain samples. Clock samples measure time just as cycles do,
// and this name makes BOLT divide them by each block's length.
#define PLAIN_SAMPLE_EVENT "cycles:u"

struct linked_sample {
    struct site site; // always in a function
    uint64_t count, observed;
};

struct linked_profile {
    struct function_table functions;
    struct flow_cache flows;
    // At most one of these is filled: branches are the better profile, and BOLT cannot mix them.
    VECTOR(struct linked_trace) traces;
    VECTOR(struct linked_sample) samples; // by address
    uint64_t worth;                       // of each count in them; see struct worth
    counter_set dropped;                  // as observed, by reason
};

// `binary` must have an image, and outlive the result, which does not depend on `threads`.
MUST_USE struct error *linked_profile_init(struct linked_profile *linked,
                                           const struct binary *binary,
                                           const string_list *debug_directories, size_t threads);
// Also needed after a failed init.
void linked_profile_deinit(struct linked_profile *linked);

// The mean count per observation; 1 if there are none.
double linked_mean_weight(const struct linked_profile *linked);
struct site linked_site(const struct linked_profile *linked, file_off offset);
// Whether the code could run from one to the other with no taken branch.
bool linked_is_straight(struct linked_profile *linked, struct site start, struct site end);
