// The state of reading one input, which the reader of each format fills.
#pragma once

#include "aggregator/count/bounded.h"
#include "aggregator/formats/unsymbolized.h"
#include "aggregator/resolve/symbolized.h"
#include "collector/recordings/unfrozen_lbr.h"

#define COUNTER_OTHER_EVENTS "records.other_events"
#define COUNTER_OTHER_PROCESSES "records.other_processes"
#define COUNTER_UNKNOWN "records.unknown"
#define COUNTER_OUT_OF_ORDER "records.out_of_order"
#define COUNTER_CUT_SHORT "records.inputs_cut_short"

// The pid for samples that name no process. Its address space is the union of all processes'
// mappings, less the addresses on which they disagree.
#define ANY_PROCESS INT32_MAX

// Zero means the default.
struct reading_options {
    const char *event;
    pid_t pid;            // the only process whose samples count
    uint64_t max_samples; // of each input
    size_t max_memory;    // for the counts and mappings of each input
    bool plain;           // leave out branch stacks
    bool kernel;          // as in struct aggregator
    bool needs_spe;       // fail if a perf.data has no SPE trace
    bool call_chains;     // count by context too
    bool is_unsymbolized; // llvm-profgen's unsymbolized text, which cannot be detected
    enum unsymbolized_base unsymbolized_base;
    void (*on_mapping)(const struct event *event); // called from any thread
    // What addresses refer to where the input has no mappings.
    const struct elf_image *binary;
    const struct piece_filter *pieces; // NULL for all
};

struct reading {
    const struct reading_options *options;
    struct profile profile;
    struct symbolized_profile named; // from .fdata
    string_list warnings;
    const char *format;
    char *event;      // that was counted, if the input names it
    struct rate rate; // likewise

    struct bounded_aggregator counting;
    struct unfrozen_lbr unfrozen;
    uint64_t samples; // passed on so far
    uint64_t steps;
};

void reading_init(struct reading *reading, const struct reading_options *options);
void reading_deinit(struct reading *reading);

// Applies the options to samples, and counts into `profile`.
struct event_sink reading_sink(struct reading *reading);

// Notes one more line or event. False once the counts have passed `max_memory`.
bool reading_step(struct reading *reading);
MUST_USE struct error *reading_check_size(const struct reading *reading);
// Call after the last sample. Fails if the kernel's branch stacks are not those of its own work.
MUST_USE struct error *reading_check_stacks(const struct reading *reading);

static inline bool reading_has_enough(const struct reading *reading)
{
    return reading->options->max_samples && reading->samples >= reading->options->max_samples;
}
