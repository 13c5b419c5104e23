// The worker threads that take windows. A worker that is free when a pass is due makes the pass,
// and probes the threads that it picks, one at a time; a thread is stopped only once a worker is
// ready for it. More workers join when one cannot keep up.
#pragma once

#include "collector/lookahead/pacer.h"
#include "collector/lookahead/probe.h"
#include "collector/process/target.h"

struct sampler;

typedef VECTOR(struct capture) capture_list;

struct sampler_totals {
    uint64_t cost_ns;    // to the program, as far as we can tell
    uint64_t running_ns; // of its threads, as the passes found them
    uint64_t cpu_ns;     // of our process and its sandboxes
    uint64_t workers;
};

// `target` must outlive it.
MUST_USE struct error *sampler_create(const struct target *target, struct pace_settings pace,
                                      bool copies_stacks, struct sampler **sampler);
// Starts sampling when first called, and adds a worker if passes are late. Moves what has been
// found into the empty `captures`.
struct sampler_totals sampler_tend(struct sampler *sampler, capture_list *captures);
// Nanoseconds until sampler_tend() is due again, in case all workers are blocked by then.
uint64_t sampler_time_to_tend(struct sampler *sampler);
void sampler_set_maturity(struct sampler *sampler, enum maturity maturity);
// Waits for the workers to let go of the program. Call sampler_tend() once more afterwards.
void sampler_stop(struct sampler *sampler);
void sampler_destroy(struct sampler *sampler);
