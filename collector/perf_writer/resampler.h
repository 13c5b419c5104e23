// Turns weighted records into ones that all weigh the same, for readers that count each sample
// once. The common weight is known only at the end, so they wait in a nameless file.
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>

// All zeros is one that is not open.
struct resampler {
    FILE *waiting;
    double branches, executions;
};

// The file lies beside `path`, or in $TMPDIR if that is NULL.
MUST_USE struct error *resampler_open(struct resampler *resampler, const char *path);
void resampler_deinit(struct resampler *resampler);

// A `weight` of 0 is for a record that is no sample, and is always kept once.
void resampler_add(struct resampler *resampler, const struct perf_event_header *record,
                   uint32_t weight, size_t branches);

// What each resampled branch stands for. It is the mean, so about as many come out as went in.
double resampler_weight(const struct resampler *resampler);

// Writes the records in order, each sample weight / resampler_weight() times on average. All but
// the first record written for a window are marked as its continuation.
MUST_USE struct error *resampler_replay(struct resampler *resampler,
                                        void (*write)(void *context,
                                                      const struct perf_event_header *record),
                                        void *context);
