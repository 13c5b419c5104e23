#include "collector/perf/tracking/bpf_feed.h"

#include "base/clock.h"

#include <sys/sysmacros.h>

enum {
    MINOR_BITS = 20, // of a device number, in the kernel
};

struct bpf_feed {
    struct bpf_helper *helper;
    const struct event_sink *next;
    VECTOR(struct event) queue; // owns the paths
    size_t delivered;
    uint64_t drain_began_at;
    bool has_consumed; // in this drain
};

static char *path_in(const struct bpf_message *message)
{
    const char *names = (const char *)(message + 1);
    size_t size = message->names_size;
    if (!message->inode || !size)
        return size ? xstrndup(names, size) : xstrdup("//anon");
    char *path = xcalloc(size + 1, 1);
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strnlen(names + at, size - at - 1);
        char *part = path + size - at - length - 1;
        *part = '/';
        memcpy(part + 1, names + at, length);
    }
    return path;
}

// The caller frees the path.
static struct map_event map_in(const struct bpf_message *message, uint64_t wall_time)
{
    return (struct map_event){.start = {message->start},
                              .size = message->size,
                              .offset = {message->page_offset * (uint64_t)sysconf(_SC_PAGESIZE)},
                              .path = path_in(message),
                              .build_id = "",
                              .device = makedev(message->device >> MINOR_BITS,
                                                message->device & ((1U << MINOR_BITS) - 1)),
                              .inode = message->inode,
                              .generation = message->generation,
                              .wall_time = wall_time};
}

static void enqueue(void *context, const struct bpf_message *message)
{
    struct bpf_feed *feed = context;
    struct event event = {.pid = (pid_t)message->pid, .time = message->time};
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    switch (message->kind) {
    case BPF_MESSAGE_MAP:
        event.kind = EVENT_MAP;
        event.map = map_in(message, wall_time_of(message->time));
        break;
    case BPF_MESSAGE_UNMAP:
    case BPF_MESSAGE_UNSURE:
        // The kernel rejects such arguments, so nothing was unmapped.
        if (message->start & page_mask || (message->start | message->size) >> 56)
            return;
        event.kind = EVENT_UNMAP;
        event.map = (struct map_event){.start = {message->start},
                                       .size = (message->size + page_mask) & ~page_mask};
        break;
    case BPF_MESSAGE_FORK:
        event.kind = EVENT_FORK;
        event.parent = (pid_t)message->parent;
        break;
    default:
        event.kind = message->kind == BPF_MESSAGE_EXEC ? EVENT_EXEC : EVENT_FORGET;
    }
    vector_push(&feed->queue, event);
    if (message->kind == BPF_MESSAGE_UNSURE)
        vector_push(&feed->queue,
                    (struct event){.kind = EVENT_UNSURE, .pid = event.pid, .time = event.time});
}

static void free_path(const struct event *event)
{
    if (event->kind == EVENT_MAP)
        free((char *)event->map.path);
}

static void consume(struct bpf_feed *feed)
{
    feed->has_consumed = true;
    uint64_t lost = bpf_helper_consume(feed->helper);
    if (!lost)
        return;
    event_emit_counter(feed->next, COUNTER_BPF_LOST, lost);
    event_emit(feed->next, &(struct event){.kind = EVENT_MAPPINGS_LOST});
}

static void deliver_until(struct bpf_feed *feed, uint64_t time)
{
    while (feed->delivered < feed->queue.count && feed->queue.items[feed->delivered].time <= time) {
        const struct event *event = &feed->queue.items[feed->delivered++];
        event_emit(feed->next, event);
        free_path(event);
    }
}

static void receive(void *context, const struct event *event)
{
    struct bpf_feed *feed = context;
    // The rings' heads have been read by now, so BPF has reported every mapping their samples need.
    if (!feed->has_consumed)
        consume(feed);
    deliver_until(feed, event->time);
    event_emit(feed->next, event);
}

struct event_sink bpf_feed_begin_drain(struct bpf_feed *feed, const struct event_sink *next)
{
    feed->next = next;
    feed->drain_began_at = monotonic_ns();
    feed->has_consumed = false;
    return (struct event_sink){receive, feed};
}

void bpf_feed_end_drain(struct bpf_feed *feed)
{
    if (!feed->has_consumed)
        consume(feed);
    // Anything later may have to wait for samples that the rings got after we looked.
    deliver_until(feed, feed->drain_began_at);
    if (!feed->delivered)
        return;
    feed->queue.count -= feed->delivered;
    memmove(feed->queue.items, feed->queue.items + feed->delivered,
            feed->queue.count * sizeof *feed->queue.items);
    feed->delivered = 0;
}

bool bpf_feed_has_backlog(const struct bpf_feed *feed)
{
    return feed->queue.count;
}

static void add_mapping(void *context, const struct bpf_message *message)
{
    struct proc_maps *maps = context;
    struct map_event map = map_in(message, clock_ns(CLOCK_REALTIME));
    vector_push(&maps->texts, (char *)map.path);
    vector_push(&maps->mappings, (struct proc_mapping){map, .executable = true});
}

bool bpf_feed_snapshot(struct bpf_feed *feed, struct task_id task, struct proc_maps *maps)
{
    *maps = (struct proc_maps){0};
    bpf_helper_follow(feed->helper, task.process);
    return bpf_helper_snapshot(feed->helper, task.thread, add_mapping, maps);
}

struct error *bpf_feed_open(const struct target *target, enum bpf_hooks hooks,
                            struct bpf_feed **result)
{
    AUTO_FREE struct bpf_feed *feed = xcalloc(1, sizeof *feed);
    struct bpf_scope scope = {target->kind == TARGET_MACHINE,
                              target->kind == TARGET_CGROUP ? target->cgroup : -1};
    TRY(bpf_helper_open(scope, hooks, enqueue, feed, &feed->helper));
    vector_each (process, &target->named)
        bpf_helper_follow(feed->helper, process->pid);
    *result = TAKE(feed);
    return NULL;
}

void bpf_feed_close(struct bpf_feed *feed)
{
    bpf_helper_close(feed->helper);
    vector_each (event, &feed->queue)
        free_path(event);
    vector_free(&feed->queue);
    free(feed);
}

int bpf_feed_fd(const struct bpf_feed *feed)
{
    return bpf_helper_fd(feed->helper);
}
