#include "aggregator/aggregator.h"

#define FIRST_CHAIN_MARKER ((uint64_t)-4095)

enum {
    // A chain that starts further than this past the newest branch is of a later moment.
    SKID_LIMIT = 0x100,
};

struct place {
    struct binary *binary; // NULL unless `fate` is FATE_USED
    file_off offset;
    enum fate fate;
};

// Remembers the last mapping, since most of a stack lies in one.
struct locator {
    const address_space *space;
    const struct mapping *last;
    bool kernel;
    enum fate unknown; // of an address that should be in the space
};

static bool is_kernel(run_addr address)
{
    return address.v >> 63;
}

static inline struct place locate(struct locator *locator, run_addr address)
{
    if (!mapping_contains(locator->last, address)) {
        const struct mapping *found = address_space_find(locator->space, address);
        if (!found && is_kernel(address) != locator->kernel)
            return (struct place){.fate = locator->kernel ? FATE_USER : FATE_KERNEL};
        if (!found)
            return (struct place){.fate = locator->unknown};
        locator->last = found;
    }
    const struct mapping *mapping = locator->last;
    return (struct place){
        mapping->binary, {address.v - mapping->start.v + mapping->offset.v}, mapping->fate};
}

static enum fate screen_entry(const struct branch *entry, bool kernel)
{
    if (!entry->from.v || !entry->to.v)
        return FATE_ZERO_ENTRY;
    if (kernel && !is_kernel(entry->from) && !is_kernel(entry->to))
        return FATE_USER;
    if (!kernel && (is_kernel(entry->from) || is_kernel(entry->to)))
        return FATE_KERNEL;
    if ((entry->flags & BRANCH_SPECULATION) == BRANCH_WRONG_PATH)
        return FATE_WRONG_PATH;
    return entry->flags & BRANCH_ABORTED ? FATE_ABORTED : FATE_USED;
}

static void count_branch_stack(struct aggregator *aggregator, struct locator *locator,
                               const struct sample_event *sample)
{
    // The source of the next newer branch, which ends the run of code after this one.
    const struct branch *newer = NULL;
    struct place end = {0};
    uint64_t weight = sample->weight ?: 1;
    struct trace_batch batch;
    batch.count = 0;
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct branch *entry = &sample->branches[i];
        enum fate fate = screen_entry(entry, locator->kernel);
        if (fate != FATE_USED) {
            aggregator->branches[fate] += weight;
            // User code runs on across a system call or a wrong path; other entries hide a gap.
            if (fate != FATE_KERNEL && fate != FATE_WRONG_PATH)
                newer = NULL;
            continue;
        }
        struct place to = locate(locator, entry->to), from = locate(locator, entry->from);
        struct trace_key key = {{NO_OFFSET}, to.offset, {NO_OFFSET}};
        if (newer && !to.binary) {
            aggregator->ranges[to.fate] += weight;
        } else if (newer) {
            bool straight = end.binary == to.binary && end.offset.v >= to.offset.v &&
                            end.offset.v - to.offset.v == newer->from.v - entry->to.v;
            aggregator->ranges[straight ? FATE_USED : FATE_IMPOSSIBLE] += weight;
            key.end.v = straight ? end.offset.v : NO_OFFSET;
        }
        uint64_t mispredicted = entry->flags & BRANCH_MISPREDICTED ? weight : 0;
        if (from.binary == to.binary)
            key.from = from.offset;
        else if (from.binary)
            trace_batch_add(
                &batch, &from.binary->traces,
                (struct trace){{from.offset, {NO_OFFSET}, {NO_OFFSET}}, weight, mispredicted});
        if (to.binary)
            trace_batch_add(&batch, &to.binary->traces, (struct trace){key, weight, mispredicted});
        aggregator->branches[to.binary ? FATE_USED : from.fate] += weight;
        newer = entry;
        end = from;
    }
    trace_batch_flush(&batch);
}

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
    replay->weight = sample->weight ?: 1;
    run_addr newest = {0};
    for (size_t i = 0; i < sample->branch_count; i++) {
        const struct branch *entry = &sample->branches[i];
        enum fate fate = screen_entry(entry, locator->kernel);
        if (fate == FATE_USED && !replay->branches.count)
            newest = entry->to;
        if (fate == FATE_USED)
            vector_push(&replay->branches, (struct located_branch){code_at(locator, entry->from),
                                                                   code_at(locator, entry->to)});
        else if (fate != FATE_KERNEL && fate != FATE_WRONG_PATH)
            break;
    }
    for (size_t i = 0; i < sample->chain.count; i++) {
        run_addr address = sample->chain.addresses[i];
        if (address.v >= FIRST_CHAIN_MARKER || is_kernel(address) != locator->kernel)
            continue;
        if (!replay->frames.count && !replay->is_exact && address.v - newest.v >= SKID_LIMIT)
            break;
        vector_push(&replay->frames, code_at(locator, address));
    }
    replay_count(replay);
}

static void on_sample(struct aggregator *aggregator, pid_t pid, const struct sample_event *sample)
{
    static const struct mapping no_mapping;
    pid_t owner = aggregator->kernel ? KERNEL_PID : pid;
    struct locator locator = {processes_space_for(&aggregator->processes, owner, sample->ip),
                              &no_mapping, aggregator->kernel,
                              owner ? FATE_UNMAPPED : FATE_OTHER_NAMESPACE};
    struct place place = is_kernel(sample->ip) && !aggregator->kernel
                             ? (struct place){.fate = FATE_KERNEL}
                             : locate(&locator, sample->ip);
    aggregator->samples[place.fate]++;
    if (place.binary)
        place.binary->samples++;
    if (sample->has_branch_stack)
        count_branch_stack(aggregator, &locator, sample);
    else if (place.binary)
        u64_map_insert(&place.binary->plain_samples, place.offset.v)->count++;
    if (sample->has_branch_stack && sample->chain.is_present)
        count_contexts(&aggregator->replay, &locator, sample);
}

static void receive(void *context, const struct event *event)
{
    struct aggregator *aggregator = context;
    if (event->kind == EVENT_SAMPLE)
        on_sample(aggregator, event->pid, &event->sample);
    else if (event->kind == EVENT_COUNTER)
        counters_add(&aggregator->profile->counters, event->counter.name, event->counter.amount);
    else
        processes_update(&aggregator->processes, event);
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
        [FATE_IMPOSSIBLE] = "dropped.impossible",
    };
    AUTO_FREE char *seen = xasprintf("%s.seen", kind);
    for (size_t fate = 0; fate < FATE_COUNT; fate++) {
        AUTO_FREE char *name = xasprintf("%s.%s", kind, names[fate]);
        if (totals[fate] || fate == FATE_USED)
            counters_add(counters, name, totals[fate]);
        counters_add(counters, seen, totals[fate]);
        totals[fate] = 0;
    }
}

void aggregator_flush(struct aggregator *aggregator)
{
    store_totals(&aggregator->profile->counters, "samples", aggregator->samples);
    store_totals(&aggregator->profile->counters, "branches", aggregator->branches);
    store_totals(&aggregator->profile->counters, "ranges", aggregator->ranges);
}

void aggregator_finish(struct aggregator *aggregator)
{
    aggregator_flush(aggregator);
    processes_deinit(&aggregator->processes);
    replay_deinit(&aggregator->replay);
    vector_each (binary, &aggregator->profile->binaries)
        call_sites_close(TAKE((*binary)->call_sites));
}
