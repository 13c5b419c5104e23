#include "collector/perf/events/events.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

enum {
    DEFAULT_FREQUENCY = 4000, // perf's
    RING_BYTES = 256 << 10,
    BRANCH_RING_BYTES = 2 << 20,
    // Holds the mappings of some 20 programs. Locked memory is shared with the user's other runs.
    SPARSE_RING_BYTES = 32 << 10,
    SMALLEST_RING_BYTES = 8 << 10,
    // Zero skid. Level 3 only removes sampling bias, and works on one particular counter only.
    PRECISION_FOR_CHAINS = 2,
    CPU_CHECK_INTERVAL_NS = 250 * 1000 * 1000,
};

// Whether the events are attached one by one, and only write to rings that are owned by us.
static bool is_attached(const struct target *target)
{
    return target->kind == TARGET_PROCESSES || target->kind == TARGET_CGROUPS;
}

static bool has_rings_by_cpu(const struct target *target)
{
    return target_is_cpu_wide(target) && !is_attached(target);
}

static struct perf_event_attr attr_for(const struct perf_events *events, enum stream stream,
                                       const struct cpu_event *event)
{
    const struct event_request *request = &events->request;
    const struct event_extras *extras = &events->extras[stream];
    enum kernel_level level = extras->level;
    enum target_kind target = events->target->kind;
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       (target == TARGET_PROCESSES ? PERF_SAMPLE_ID : 0),
        .read_format = level == KERNEL_6_0 ? READ_FORMAT_LOST : 0,
        .disabled = 1,
        .enable_on_exec = target == TARGET_COMMAND,
        .inherit = target == TARGET_COMMAND,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .exclude_guest = extras->excludes_guests,
        .precise_ip = extras->precision & 3,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    if (stream == STREAM_MAPPINGS) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
        // mmap2 alone yields nothing.
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
        attr.build_id = level <= KERNEL_5_12;
        attr.watermark = attr.wakeup_watermark = !request->is_sparse;
        return attr;
    }
    attr.type = event->type;
    attr.config = event->code.words[0];
    attr.config1 = event->code.words[1];
    attr.config2 = event->code.words[2];
    // SPE needs switch records even per task: tracing continues across a switch to an inheritor.
    attr.context_switch = request->event == PMU_SPE_BRANCHES;
    attr.freq = request->frequency != 0;
    attr.sample_period = request->frequency ?: request->period;
    attr.exclude_kernel = !request->kernel;
    attr.exclude_user = request->kernel;
    // Unlike a hardware counter, a software clock keeps ticking on an idle CPU.
    attr.exclude_idle = request->kernel && event->type == PERF_TYPE_SOFTWARE;
    attr.ksymbol = request->kernel && level <= KERNEL_5_1;
    if (request->branch_stacks) {
        // Nothing more: this is all that every kind of branch hardware accepts.
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type =
            PERF_SAMPLE_BRANCH_ANY |
            (request->kernel ? PERF_SAMPLE_BRANCH_KERNEL : PERF_SAMPLE_BRANCH_USER);
    }
    if (request->branch_stacks && request->call_chains) {
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr.exclude_callchain_kernel = !request->kernel;
        attr.exclude_callchain_user = request->kernel;
    }
    return attr;
}

static struct perf_subject ring_owner(const struct target *target, int cpu)
{
    switch (target->kind) {
    case TARGET_COMMAND:
        return (struct perf_subject){target->named.items[0].pid, cpu, false};
    case TARGET_PROCESSES:
    case TARGET_CGROUPS:
        // A never-enabled event on ourselves, as one on a target thread hangs up when that exits.
        return (struct perf_subject){0, cpu, false};
    case TARGET_CGROUP:
        return (struct perf_subject){target->cgroup, cpu, true};
    default:
        return (struct perf_subject){-1, cpu, false};
    }
}

static struct error *open_member(const struct perf_events *events, enum stream stream,
                                 const struct cpu_event *event, struct ring_member *member)
{
    struct perf_event_attr attr = attr_for(events, stream, event);
    struct perf_subject owner = ring_owner(events->target, event->cpu);
    int fd = events->host->open(events->host, &attr, owner);
    if (fd < 0)
        return perf_explain_refusal(events->host, &attr, owner, errno);
    *member = (struct ring_member){fd,
                                   .cpu = event->cpu,
                                   .attr = attr,
                                   .layout = record_layout_of(&attr),
                                   .carries_mappings = attr.mmap,
                                   .has_aux = stream == STREAM_SAMPLES &&
                                              events->request.event == PMU_SPE_BRANCHES};
    member->layout.live = true;
    return NULL;
}

// A task's event can be opened on an offline CPU, and is then ready when that comes online.
static struct error *open_on_each_cpu(struct perf_events *events, enum stream stream,
                                      const struct event_plan *plan)
{
    vector_each (event, &plan->cpus) {
        const int *only = events->request.only_cpu;
        if ((!event->online && has_rings_by_cpu(events->target)) || (only && *only != event->cpu))
            continue;
        uint64_t epoch = cpu_epoch(events->host, event->cpu);
        struct ring_member member = {.fd = -1};
        AUTO_ERROR struct error *error = open_member(events, stream, event, &member);
        if (error && event->online && error->code != ENODEV)
            return TAKE(error);
        if (error)
            continue;
        vector_push(&events->rings, member);
        u64_map_insert(&events->cpus, (uint32_t)event->cpu)->count = epoch + 1;
    }
    return events->rings.count ? NULL : error_new("no CPU accepts the event");
}

// Drops one optional feature, since the errno does not say which the kernel objects to. False if
// there is nothing left to drop.
static bool ask_for_less(struct event_extras *extras, int refusal)
{
    if (refusal != EINVAL && refusal != EOPNOTSUPP)
        return false;
    if (refusal == EINVAL && extras->level != KERNEL_OLDER)
        extras->level++;
    else if (extras->excludes_guests)
        *extras = (struct event_extras){extras->precision, .excludes_guests = false};
    else if (extras->precision)
        *extras = (struct event_extras){extras->precision - 1, .excludes_guests = true};
    else
        return false;
    return true;
}

static struct error *open_stream(struct perf_events *events, enum stream stream)
{
    AUTO(event_plan_deinit) struct event_plan plan;
    struct event_request *request = &events->request;
    TRY(event_plan_init(&plan, events->host, request->event, request->named));
    events->name = plan.name;
    if (!request->frequency && !request->period && !(request->period = plan.period))
        request->frequency = DEFAULT_FREQUENCY;
    uint64_t highest = (uint64_t)perf_host_highest_rate(events->host);
    events->is_capped |= request->frequency > highest;
    request->frequency = MIN(request->frequency, highest);
    struct event_extras *extras = &events->extras[stream];
    *extras = (struct event_extras){.excludes_guests = true};
    if (stream == STREAM_SAMPLES && request->branch_stacks && request->call_chains)
        extras->precision = MIN(plan.precision, PRECISION_FOR_CHAINS);
    for (size_t before = events->rings.count;;) {
        struct error *error = open_on_each_cpu(events, stream, &plan);
        if (!error || !ask_for_less(extras, error->code))
            return error;
        error_free(error);
        while (events->rings.count > before)
            ring_member_close(&events->rings.items[--events->rings.count]);
    }
}

struct error *perf_events_open(struct perf_events *events, const struct perf_host *host,
                               const struct event_request *request, const struct target *target)
{
    *events = (struct perf_events){.host = host, .target = target, .request = *request};
    return open_stream(events, STREAM_SAMPLES);
}

struct error *perf_events_add_mappings(struct perf_events *events)
{
    events->has_mappings = true;
    return open_stream(events, STREAM_MAPPINGS);
}

static struct error *map_member(struct ring_member *member, size_t largest)
{
    size_t bytes = member->layout.branch_sample_type ? BRANCH_RING_BYTES : RING_BYTES;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    TRY(ring_map(&member->ring, member->fd, MAX(MIN(bytes, largest) / page, 1)));
    return member->has_aux ? ring_map_aux(&member->ring, member->fd, MAX(largest / page, 2)) : NULL;
}

static struct error *map_all(struct perf_events *events)
{
    vector_each (member, &events->rings)
        TRY(map_member(member, events->largest_ring));
    return NULL;
}

// Locked memory is limited for each user, and other runs may hold most of it.
struct error *perf_events_map(struct perf_events *events)
{
    for (events->largest_ring = events->request.is_sparse ? SPARSE_RING_BYTES : BRANCH_RING_BYTES;;
         events->largest_ring /= 2) {
        struct error *error = map_all(events);
        if (!error || (error->code != EPERM && error->code != ENOMEM))
            return error;
        if (events->largest_ring == SMALLEST_RING_BYTES)
            return error_append(error, " (raise ulimit -l or kernel.perf_event_mlock_kb)");
        error_free(error);
        vector_each (member, &events->rings)
            ring_unmap(&member->ring);
    }
}

struct error *perf_events_start(struct perf_events *events, enum stream stream)
{
    AUTO_VECTOR ring_list rings = {0};
    vector_each (member, &events->rings) {
        if (member->carries_mappings == (stream == STREAM_MAPPINGS))
            vector_push(&rings, member);
    }
    if (rings.count && is_attached(events->target))
        return attachment_add(&events->attachment, events->host, events->target, &rings);
    for (size_t i = 0; has_rings_by_cpu(events->target) && i < rings.count; i++)
        events->host->set_enabled(events->host, rings.items[i]->fd, true);
    return NULL;
}

void perf_events_wait(const struct perf_events *events, int wake_fd, int other_fd, int timeout_ms)
{
    AUTO_VECTOR VECTOR(struct pollfd) polled = {0};
    vector_push(&polled, (struct pollfd){.fd = wake_fd, .events = POLLIN});
    vector_push(&polled, (struct pollfd){.fd = other_fd, .events = POLLIN});
    vector_each (member, &events->rings)
        vector_push(&polled, (struct pollfd){.fd = member->fd, .events = POLLIN});
    poll(polled.items, polled.count, timeout_ms);
    // A command's events hang up for good when its last task is gone, or has run a setuid program.
    if (polled.count > 2 && (polled.items[2].revents & POLLHUP))
        poll(polled.items, 2, timeout_ms);
}

static struct error *add_cpu(struct perf_events *events, int cpu)
{
    ring_set *rings = &events->rings;
    for (size_t i = rings->count; i-- > 0;) {
        if (rings->items[i].cpu == cpu) {
            ring_member_close(&rings->items[i]);
            rings->items[i] = rings->items[--rings->count];
        }
    }
    AUTO(event_plan_deinit) struct event_plan plan;
    TRY(event_plan_init(&plan, events->host, events->request.event, events->request.named));
    vector_each (event, &plan.cpus) {
        for (int stream = events->has_mappings; event->cpu == cpu && stream >= 0; stream--) {
            struct ring_member member = {.fd = -1};
            TRY(open_member(events, (enum stream)stream, event, &member));
            struct error *error = map_member(&member, events->largest_ring);
            if (error) {
                ring_member_close(&member);
                return error;
            }
            events->host->set_enabled(events->host, member.fd, true);
            vector_push(rings, member);
        }
    }
    return NULL;
}

// An event that is bound to a CPU ends for good when the CPU goes offline, if only for a moment.
void perf_events_follow_cpus(struct perf_events *events, const struct event_sink *sink)
{
    if (monotonic_ns() - events->cpus_checked_at < CPU_CHECK_INTERVAL_NS)
        return;
    events->cpus_checked_at = monotonic_ns();
    bool cpu_wide = has_rings_by_cpu(events->target);
    AUTO_VECTOR cpu_list online = {0};
    cpu_list_read(events->host, "online", &online);
    vector_each (cpu, &online) {
        struct u64_slot *seen = u64_map_insert(&events->cpus, (uint32_t)*cpu);
        uint64_t epoch = cpu_wide ? cpu_epoch(events->host, *cpu) : 0;
        if (cpu_wide ? !epoch || seen->count == epoch + 1 : seen->count != 0)
            continue;
        seen->count = epoch + 1;
        AUTO_ERROR struct error *error = cpu_wide ? add_cpu(events, *cpu) : NULL;
        event_emit_counter(sink, cpu_wide && !error ? COUNTER_CPUS_ADDED : COUNTER_CPUS_MISSED, 1);
        if (events->has_mappings)
            event_emit(sink, &(struct event){.kind = EVENT_MAPPINGS_LOST});
    }
}

static void restart(const struct perf_host *host, int fd)
{
    host->set_enabled(host, fd, false);
    host->set_enabled(host, fd, true);
}

void perf_events_restart(const struct perf_events *events, const struct ring_member *member)
{
    if (!is_attached(events->target))
        restart(events->host, member->fd);
    vector_each (trace, &events->attachment.tracing) {
        if (trace->cpu == member->cpu)
            restart(events->host, trace->fd);
    }
}

void perf_events_stop(struct perf_events *events)
{
    attachment_end(&events->attachment);
    vector_each (member, &events->rings)
        events->host->set_enabled(events->host, member->fd, false);
}

void perf_events_count_losses(const struct perf_events *events, const struct event_sink *sink)
{
    // A loss at the very end has no record, since nothing was written after it.
    uint64_t happened = events->attachment.lost, reported = 0;
    vector_each (member, &events->rings) {
        happened += perf_losses_of(member->fd, &member->attr);
        reported += member->lost;
    }
    event_emit_counter(sink, COUNTER_LOST, happened > reported ? happened - reported : 0);
}

void perf_events_close(struct perf_events *events)
{
    attachment_end(&events->attachment);
    ring_set_clear(&events->rings);
    u64_map_clear(&events->cpus);
}
