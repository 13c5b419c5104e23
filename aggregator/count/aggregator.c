#include "aggregator/count/aggregator.h"

#include "aggregator/count/cleaning.h"

static struct code_place code_at(struct locator *locator, run_addr address)
{
    struct place place = locate(locator, address);
    return (struct code_place){place.binary, place.offset};
}

static void count_contexts(struct replay *replay, struct locator *locator,
                           const struct sample_event *sample)
{
    replay->frames.count = replay->branches.count = 0;
    replay->is_exact = sample->chain.is_exact;
    replay->weight = sample_count(sample);
    run_addr newest = {0};
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct branch *entry = &sample->branches[i];
        enum fate fate = entry_fate(sample, i, locator->kernel);
        if (fate == FATE_USED && !replay->branches.count)
            newest = entry->to;
        if (fate == FATE_USED)
            vector_push(&replay->branches, (struct located_branch){code_at(locator, entry->from),
                                                                   code_at(locator, entry->to)});
        else if (fate_leaves_gap(fate))
            break;
    }
    for (size_t i = 0; i < sample->chain.count; i++) {
        run_addr address = sample->chain.addresses[i];
        if (address.v >= FIRST_CHAIN_MARKER || is_kernel(address) != locator->kernel)
            continue;
        if (!replay->frames.count && !replay->is_exact && !chain_fits_stack(address, newest))
            break;
        vector_push(&replay->frames, code_at(locator, address));
    }
    replay_count(replay);
}

// Arrivals are counted separately from fates, so the summary exposes any record that gets lost.
static void count_arrival(struct aggregator *aggregator, const struct sample_event *sample)
{
    aggregator->samples_seen += !sample->is_continuation;
    if (!sample->has_branch_stack)
        return;
    size_t branches = stack_is_branch_and_run(sample) ? 1 : sample->branch_count;
    aggregator->branches_seen += branches * sample_observed(sample);
}

static void on_sample(struct aggregator *aggregator, pid_t pid, const struct sample_event *sample)
{
    count_arrival(aggregator, sample);
    pid_t owner = aggregator->kernel ? KERNEL_PID : pid;
    struct locator locator = {processes_space_of(&aggregator->processes, owner),
                              .kernel = aggregator->kernel,
                              .unknown = owner ? FATE_UNMAPPED : FATE_OTHER_NAMESPACE};
    locate(&locator, sample->ip);
    if (locator.last.unsearched) {
        tally_threads_wait(aggregator->tally_threads);
        processes_search_for_text(&aggregator->processes, owner, sample->ip);
        locator.last = (struct mapping){0};
    }
    struct place place = is_kernel(sample->ip) && !aggregator->kernel
                             ? (struct place){.fate = FATE_KERNEL}
                             : locate(&locator, sample->ip);
    aggregator->samples[place.fate] += !sample->is_continuation;
    if (place.binary)
        place.binary->samples += !sample->is_continuation;
    if (sample->has_branch_stack && place.fate == FATE_USED)
        aggregator->frozen_stacks += frozen_watch_sees(&aggregator->frozen_watch, sample);
    if (sample->has_branch_stack && sample->branch_count > aggregator->depth)
        aggregator->depth = sample->branch_count;
    if (sample->has_branch_stack && aggregator->tally_threads)
        tally_threads_submit(aggregator->tally_threads, &locator, sample);
    else if (sample->has_branch_stack)
        tally_stack(&aggregator->tally, locator, sample);
    else if (place.binary)
        trace_table_add(&place.binary->plain_samples, plain_sample_key(place.offset), 1, 0);
    if (sample->has_branch_stack && sample->chain.is_present)
        count_contexts(&aggregator->replay, &locator, sample);
}

static void receive(void *context, const struct event *event)
{
    struct aggregator *aggregator = context;
    if (event->kind == EVENT_SAMPLE) {
        on_sample(aggregator, event->pid, &event->sample);
    } else if (event->kind == EVENT_COUNTER) {
        counters_add(&aggregator->profile->counters, event->counter.name, event->counter.amount);
    } else {
        tally_threads_wait(aggregator->tally_threads);
        processes_update(&aggregator->processes, event);
    }
}

void aggregator_init(struct aggregator *aggregator, struct profile *profile, bool live)
{
    *aggregator = (struct aggregator){.profile = profile,
                                      .processes.files = {.profile = profile, .live = live}};
}

struct event_sink aggregator_sink(struct aggregator *aggregator)
{
    return (struct event_sink){receive, aggregator};
}

static void store_totals(counter_set *counters, const char *kind, uint64_t *totals)
{
    static const char *const names[FATE_COUNT] = {
        [FATE_USED] = "used",
        [FATE_KERNEL] = "dropped.kernel",
        [FATE_USER] = "dropped.user",
        [FATE_OTHER_NAMESPACE] = "dropped.outside_pid_namespace",
        [FATE_UNMAPPED] = "dropped.unmapped",
        [FATE_OUTSIDE_FILES] = "dropped.outside_elf_files",
        [FATE_VDSO] = "dropped.vdso",
        [FATE_BPF_PROGRAM] = "dropped.bpf_program",
        [FATE_TRAMPOLINE] = "dropped.trampoline",
        [FATE_ZERO_ENTRY] = "dropped.zero_entry",
        [FATE_WRONG_PATH] = "dropped.wrong_path",
        [FATE_ABORTED] = "dropped.aborted",
        [FATE_REPEATED] = "dropped.repeated",
        [FATE_WITHIN_RANGE] = "dropped.within_range",
        [FATE_IMPOSSIBLE] = "dropped.impossible",
    };
    for (size_t fate = 0; fate < FATE_COUNT; fate++) {
        AUTO_FREE char *name = xasprintf("%s.%s", kind, names[fate]);
        if (totals[fate] || fate == FATE_USED)
            counters_add(counters, name, totals[fate]);
        totals[fate] = 0;
    }
}

void aggregator_add_tally_thread(struct aggregator *aggregator)
{
    aggregator->tally_threads =
        aggregator->tally_threads ?: tally_threads_create(&aggregator->tally);
    tally_threads_add(aggregator->tally_threads);
}

void aggregator_gather(struct aggregator *aggregator)
{
    if (aggregator->tally_threads)
        tally_threads_hand_in(aggregator->tally_threads);
}

void aggregator_end_tally_threads(struct aggregator *aggregator)
{
    if (aggregator->tally_threads)
        tally_threads_destroy(TAKE(aggregator->tally_threads));
}

void aggregator_flush(struct aggregator *aggregator)
{
    aggregator_gather(aggregator);
    counter_set *counters = &aggregator->profile->counters;
    counters_add(counters, COUNTER_SAMPLES_SEEN, aggregator->samples_seen);
    counters_add(counters, COUNTER_BRANCHES_SEEN, aggregator->branches_seen);
    if (aggregator->frozen_stacks)
        counters_add(counters, COUNTER_FROZEN_STACKS, aggregator->frozen_stacks);
    aggregator->samples_seen = aggregator->branches_seen = aggregator->frozen_stacks = 0;
    // No source delivers ranges: they are derived from branches, so "seen" is the sum of the fates.
    for (size_t fate = 0; fate < FATE_COUNT; fate++)
        counters_add(counters, "ranges.seen", aggregator->tally.ranges[fate]);
    store_totals(counters, "samples", aggregator->samples);
    store_totals(counters, "branches", aggregator->tally.branches);
    store_totals(counters, "ranges", aggregator->tally.ranges);
}

void aggregator_finish(struct aggregator *aggregator)
{
    aggregator_flush(aggregator);
    aggregator_end_tally_threads(aggregator);
    processes_deinit(&aggregator->processes);
    replay_deinit(&aggregator->replay);
    vector_each (binary, &aggregator->profile->binaries)
        call_sites_close(TAKE((*binary)->call_sites));
}
