// Samples two known loops for a moment. A hypervisor may accept the event, and then deliver
// nothing, or stacks that are empty, frozen or not ours; and a CPU may take its call chains too
// late to be of use.
#pragma once

#include "collector/perf/events/events.h"

struct self_test {
    uint64_t samples, branches;
    uint64_t in_loop;                // of the branches: those of the loop that was running
    uint64_t impossible;             // of the branches; see audit.h
    uint64_t chains, fitting_chains; // of a second test, if call chains are asked for
};

// Whether so few call chains fit their branch stacks that a profile would have no contexts.
static inline bool self_test_chains_are_late(const struct self_test *totals)
{
    return totals->fitting_chains < totals->chains / 5;
}

// `request` says which hardware. The totals are set even if they are the reason for an error.
MUST_USE struct error *self_test_run(const struct perf_host *host, struct event_request request,
                                     struct self_test *totals);

// For the tests' simulated machines. They are sampled in turn.
extern void (*const SELF_TEST_LOOPS[2])(void);
