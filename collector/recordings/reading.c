#include "collector/recordings/reading.h"

#define DEFAULT_MAX_MEMORY ((size_t)4 << 30)

enum {
    STEPS_BETWEEN_CHECKS = 1 << 12,
};

void reading_init(struct reading *reading, const struct reading_options *options)
{
    *reading = (struct reading){.options = options,
                                .counting.limit = options->max_memory ?: DEFAULT_MAX_MEMORY};
    aggregator_init(&reading->counting.aggregator, &reading->profile, false);
    reading->counting.aggregator.kernel = options->kernel;
    reading->counting.aggregator.replay.named = options->binary;
}

void reading_deinit(struct reading *reading)
{
    aggregator_end_tally_threads(&reading->counting.aggregator);
    processes_deinit(&reading->counting.aggregator.processes);
    replay_deinit(&reading->counting.aggregator.replay);
    unfrozen_lbr_deinit(&reading->unfrozen);
    profile_clear(&reading->profile);
    symbolized_profile_clear(&reading->named);
    string_list_free(&reading->warnings);
    free(reading->event);
}

bool reading_step(struct reading *reading)
{
    if (++reading->steps % STEPS_BETWEEN_CHECKS == 0)
        bounded_check(&reading->counting, symbolized_profile_bytes(&reading->named));
    return !reading->counting.is_too_large;
}

struct error *reading_check_size(const struct reading *reading)
{
    if (!reading->counting.is_too_large)
        return NULL;
    return error_new("its counts need more than --max-memory (%zu MiB); raise that",
                     reading->counting.limit >> 20);
}

struct error *reading_check_stacks(const struct reading *reading)
{
    if (!unfrozen_lbr_is_evident(&reading->unfrozen))
        return NULL;
    return error_new(
        "its kernel branch stacks are full of the interrupt handler's own branches, as "
        "on AMD CPUs that cannot freeze LBR; p2b-convert --basic-events uses its plain "
        "samples, which are sound");
}

static void receive(void *context, const struct event *event)
{
    struct reading *reading = context;
    const struct reading_options *options = reading->options;
    if (!reading_step(reading))
        return;
    struct event_sink counting = aggregator_sink(&reading->counting.aggregator);
    if (event->kind == EVENT_MAP && options->on_mapping && event->pid != ANY_PROCESS)
        options->on_mapping(event);
    if (event->kind != EVENT_SAMPLE) {
        event_emit(&counting, event);
    } else if (options->pid && event->pid != options->pid) {
        event_emit_counter(&counting, COUNTER_OTHER_PROCESSES, 1);
    } else if (!reading_has_enough(reading)) {
        // A virtual machine may accept the request for stacks, and leave them all empty.
        struct event sample = *event;
        sample.sample.has_branch_stack = event->sample.branch_count && !options->plain;
        sample.sample.chain.is_present &= options->call_chains;
        reading->samples++;
        if (options->kernel && sample.sample.has_branch_stack)
            unfrozen_lbr_observe(&reading->unfrozen, &sample.sample);
        event_emit(&counting, &sample);
        bounded_note_entries(&reading->counting,
                             sample.sample.has_branch_stack ? sample.sample.branch_count : 0);
    }
}

struct event_sink reading_sink(struct reading *reading)
{
    return (struct event_sink){receive, reading};
}
