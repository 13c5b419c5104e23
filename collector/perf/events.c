#include "collector/perf/events.h"

#include "collector/perf/refusal.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <time.h>

enum {
    RING_BYTES = 256 << 10,
    BRANCH_RING_BYTES = 2 << 20,
    SMALLEST_RING_BYTES = 8 << 10,
};

// Each level drops what the kernels before some version do not know.
enum kernel_level {
    KERNEL_6_0,  // counts losses for us to read
    KERNEL_5_12, // puts build IDs in mapping records
    KERNEL_OLDER,
};

static struct perf_event_attr common_attr(enum kernel_level level)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = level == KERNEL_6_0 ? READ_FORMAT_LOST : 0,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct perf_event_attr sampling_attr(enum kernel_level level, const struct cpu_event *event,
                                            const struct event_request *request)
{
    struct perf_event_attr attr = common_attr(level);
    attr.type = event->type;
    attr.config = event->config;
    attr.freq = request->frequency != 0;
    attr.sample_period = request->frequency ?: request->period;
    attr.wakeup_events = request->wake_on_every_sample;
    if (request->branch_stacks) {
        // Nothing more: this is all that every kind of branch hardware accepts.
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    }
    return attr;
}

static struct perf_event_attr mapping_attr(enum kernel_level level)
{
    struct perf_event_attr attr = common_attr(level);
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    // mmap2 alone yields nothing.
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.build_id = level != KERNEL_OLDER;
    attr.watermark = attr.wakeup_watermark = 1;
    return attr;
}

static struct error *open_one(ring_set *rings, const struct perf_host *host,
                              struct perf_event_attr attr, pid_t pid, int cpu)
{
    int fd = host->open(host, &attr, pid, cpu);
    if (fd < 0)
        return perf_explain_refusal(host, &attr, errno);
    struct ring_member member = {fd, .layout = record_layout_of(&attr),
                                 .carries_mappings = attr.mmap};
    member.layout.live = true;
    vector_push(rings, member);
    return NULL;
}

static struct error *open_all(ring_set *rings, const struct perf_host *host,
                              const struct event_plan *plan, const struct event_request *request,
                              pid_t pid, enum kernel_level level)
{
    vector_each (event, &plan->cpus) {
        TRY(open_one(rings, host, sampling_attr(level, event, request), pid, event->cpu));
        if (request->mappings)
            TRY(open_one(rings, host, mapping_attr(level), pid, event->cpu));
    }
    return NULL;
}

static struct error *map_all(ring_set *rings, size_t largest)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    vector_each (member, rings) {
        size_t bytes = member->layout.branch_sample_type ? BRANCH_RING_BYTES : RING_BYTES;
        TRY(ring_map(&member->ring, member->fd, ((bytes < largest ? bytes : largest) / page) ?: 1));
    }
    return NULL;
}

// Locked memory is limited for each user, and other runs may hold most of it.
static struct error *map_what_fits(ring_set *rings)
{
    for (size_t largest = BRANCH_RING_BYTES;; largest /= 2) {
        struct error *error = map_all(rings, largest);
        if (!error || (error->code != EPERM && error->code != ENOMEM))
            return error;
        if (largest == SMALLEST_RING_BYTES)
            return error_append(error, " (raise ulimit -l or kernel.perf_event_mlock_kb)");
        error_free(error);
        vector_each (member, rings)
            ring_unmap(&member->ring);
    }
}

struct error *perf_events_open(struct perf_events *events, const struct perf_host *host,
                               const struct event_request *request, pid_t pid)
{
    AUTO(event_plan_deinit) struct event_plan plan;
    event_plan_init(&plan, host, request->event);
    *events = (struct perf_events){.name = plan.name};
    for (enum kernel_level level = KERNEL_6_0;; level++) {
        struct error *error = open_all(&events->rings, host, &plan, request, pid, level);
        events->counts_losses = level == KERNEL_6_0;
        if (!error)
            return map_what_fits(&events->rings);
        ring_set_clear(&events->rings);
        if (error->code != EINVAL || level == KERNEL_OLDER)
            return error;
        error_free(error);
    }
}

void perf_events_wait(const struct perf_events *events, int wake_fd, int timeout_ms)
{
    AUTO_VECTOR VECTOR(struct pollfd) polled = {0};
    vector_push(&polled, (struct pollfd){.fd = wake_fd, .events = POLLIN});
    vector_each (member, &events->rings)
        vector_push(&polled, (struct pollfd){.fd = member->fd, .events = POLLIN});
    poll(polled.items, polled.count, timeout_ms);
    // Events hang up for good when their last task is gone, or has run a setuid program.
    if (polled.count > 1 && (polled.items[1].revents & POLLHUP))
        poll(polled.items, 1, timeout_ms);
}

void perf_events_finish(struct perf_events *events, const struct event_sink *sink)
{
    vector_each (member, &events->rings)
        ioctl(member->fd, PERF_EVENT_IOC_DISABLE, 0);
    ring_set_drain(&events->rings, sink);
    // A loss at the very end has no record, since nothing was written after it.
    uint64_t unreported = 0;
    vector_each (member, &events->rings) {
        struct {
            uint64_t value, lost;
        } totals;
        if (events->counts_losses && read(member->fd, &totals, sizeof totals) == sizeof totals &&
            totals.lost > member->lost)
            unreported += totals.lost - member->lost;
    }
    event_emit_counter(sink, COUNTER_LOST, unreported);
    event_emit_counter(sink, COUNTER_THROTTLED, 0);
}

void perf_events_close(struct perf_events *events)
{
    ring_set_clear(&events->rings);
}
