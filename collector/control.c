#include "collector/control.h"

#include "aggregator/upkeep.h"
#include "base/clock.h"
#include "collector/perf/source.h"

#include <sys/resource.h>

enum {
    // Of CPU time. A prime, so as not to keep step with the program or the kernel's tick.
    PERIOD_NS = 10300009,
    // An attached thread needs two events on each CPU, and look-ahead needs descriptors too.
    EVENT_LIMIT = 2048,
    SHARE_OF_DESCRIPTORS = 4,
};

struct control {
    struct source *source;
    struct profile profile;
    struct aggregator aggregator;
    uint64_t released_at;
};

static bool is_affordable(const struct target *target)
{
    AUTO_VECTOR pid_list processes = {0};
    AUTO_VECTOR pid_list threads = {0};
    if (target->kind == TARGET_PROCESSES)
        target_list(target, &processes);
    vector_each (process, &processes)
        task_list_threads(*process, &threads);
    size_t events = 2 * (threads.count + 1) * (size_t)sysconf(_SC_NPROCESSORS_CONF);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return events <= EVENT_LIMIT && events <= limit.rlim_cur / SHARE_OF_DESCRIPTORS;
}

struct control *control_open(const struct target *target)
{
    struct source *source = NULL;
    if (is_affordable(target))
        error_free(perf_source_open_sparse(PERIOD_NS, target, &source));
    if (!source)
        return NULL;
    struct control *control = xcalloc(1, sizeof *control);
    control->source = source;
    aggregator_init(&control->aggregator, &control->profile, true);
    return control;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    source_close(control->source);
    aggregator_finish(&control->aggregator);
    profile_clear(&control->profile);
    free(control);
}

void control_tend(struct control *control)
{
    if (!control)
        return;
    struct event_sink sink = aggregator_sink(&control->aggregator);
    control->source->pump(control->source, &sink, -1, 0);
    if (monotonic_ns() - control->released_at >= NS_PER_SECOND) {
        control->released_at = monotonic_ns();
        upkeep_release_idle(&control->aggregator);
    }
}

void control_stop(struct control *control)
{
    if (!control)
        return;
    struct event_sink sink = aggregator_sink(&control->aggregator);
    control->source->finish(control->source, &sink);
}

void control_hand_in(struct control *control, struct profile *profile)
{
    if (!control)
        return;
    vector_each (sampled, &control->profile.binaries) {
        struct binary *binary = profile_find(profile, &(*sampled)->id);
        if (!binary || !binary->traces.count)
            continue;
        trace_table_add_all(&binary->control_samples, &(*sampled)->plain_samples, PERIOD_NS);
        binary_reset_counts(*sampled);
    }
}

size_t control_bytes(const struct control *control)
{
    return control ? upkeep_bytes_needed(&control->aggregator) : 0;
}
