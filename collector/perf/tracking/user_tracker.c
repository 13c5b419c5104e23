#include "collector/perf/tracking/user_tracker.h"

#include "collector/perf/tracking/recovery.h"

struct user_tracker {
    struct tracker base;
    struct recovery recovery;
    struct event_sink to_recovery;
    struct bpf_feed *feed; // NULL if the rings carry the mappings
};

static int patience_ms(const struct tracker *base, int timeout_ms)
{
    const struct user_tracker *tracker = (const struct user_tracker *)base;
    return tracker->feed && bpf_feed_has_backlog(tracker->feed)
               ? 0
               : recovery_patience_ms(&tracker->recovery, timeout_ms);
}

static struct event_sink begin_drain(struct tracker *base, const struct event_sink *next)
{
    struct user_tracker *tracker = (struct user_tracker *)base;
    tracker->to_recovery = recovery_begin_drain(&tracker->recovery, next);
    return tracker->feed ? bpf_feed_begin_drain(tracker->feed, &tracker->to_recovery)
                         : tracker->to_recovery;
}

static void end_drain(struct tracker *base)
{
    struct user_tracker *tracker = (struct user_tracker *)base;
    if (tracker->feed)
        bpf_feed_end_drain(tracker->feed);
    recovery_end_drain(&tracker->recovery);
}

static void destroy(struct tracker *base)
{
    struct user_tracker *tracker = (struct user_tracker *)base;
    if (tracker->feed)
        bpf_feed_close(tracker->feed);
    recovery_deinit(&tracker->recovery);
    free(tracker);
}

struct tracker *user_tracker_create(const struct target *target, struct bpf_feed *feed)
{
    struct user_tracker *tracker = xcalloc(1, sizeof *tracker);
    *tracker = (struct user_tracker){
        .base = {feed ? bpf_feed_fd(feed) : -1, patience_ms, begin_drain, end_drain, destroy},
        .recovery = {.target = target, .feed = feed, .doubts = feed},
        .feed = feed};
    return &tracker->base;
}

void user_tracker_start(struct tracker *tracker)
{
    struct recovery *recovery = &((struct user_tracker *)tracker)->recovery;
    if (recovery->target->kind != TARGET_COMMAND)
        recovery_read_target(recovery);
}
