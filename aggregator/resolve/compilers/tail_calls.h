// A tail call leaves no frame. If exactly one path of sampled tail calls leads from a call to the
// next function in the chain, the missing frames can be restored.
#pragma once

#include "aggregator/resolve/compilers/execution.h"

struct tail_calls {
    struct flow_cache *flows;
    transfer_list entries; // by source
    struct u64_map paths;  // by call and callee
};

void tail_calls_init(struct tail_calls *calls, struct flow_cache *flows,
                     const transfer_list *entries);
void tail_calls_deinit(struct tail_calls *calls);
// The jumps between `call` and `callee`, outermost first; none unless there is just one way.
const link_addr_list *tail_calls_between(struct tail_calls *calls, link_addr call,
                                         const struct function *callee);
