#include "collector/perf/control.h"

#include "aggregator/count/memory_bound.h"
#include "base/clock.h"
#include "base/random.h"
#include "collector/perf/source.h"

#include <math.h>
#include <sys/resource.h>

// A perf event on a thread, even a disabled one, adds nearly a microsecond to each context switch
// and far more to each exec. So the events are open only for random intervals ("spells"), whose
// share of the time (the duty) is proportional to the allowed overhead.
#define USUAL_DUTY 0.1
#define OVERHEAD_PERCENT_AT_FULL_DUTY 20

enum {
    // Of CPU time. A prime, so as not to keep step with the program or the kernel's tick.
    PERIOD_NS = 10300009,
    // Starting a spell takes 1-2 ms. A longer spell could alone hold enough samples to call the
    // profile biased, because of one phase that look-ahead happened to miss.
    SPELL_NS = 200 * 1000 * 1000,
    // A dense start takes this many at full duty, or a run of a few seconds would get too few.
    DENSE_SAMPLES = 300,
    // An attached thread needs two events on each CPU, and look-ahead needs descriptors too.
    EVENT_LIMIT = 2048,
    SHARE_OF_DESCRIPTORS = 4,
};

struct control {
    const struct target *target; // for the next spell
    struct target running;       // a command with its children, once it has started
    struct source *source;       // NULL between spells
    struct profile profile;
    struct aggregator aggregator;
    double duty, later_duty;
    uint64_t seed, decided_at, released_at;
};

static bool is_affordable(const struct target *target)
{
    AUTO_VECTOR pid_list threads = {0};
    if (target->kind == TARGET_PROCESSES)
        target_list_threads(target, &threads);
    size_t events = 2 * (threads.count + 1) * (size_t)sysconf(_SC_NPROCESSORS_CONF);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return events <= EVENT_LIMIT && events <= limit.rlim_cur / SHARE_OF_DESCRIPTORS;
}

static struct source *open_source(const struct target *target)
{
    struct source *source = NULL;
    if (is_affordable(target))
        error_free(perf_source_open_sparse(PERIOD_NS, target, &source));
    return source;
}

static double duty_for(const struct target *target, double overhead_percent)
{
    // CPU-wide events cost threads nothing, and each spell would have to read all mappings again.
    if (target_is_cpu_wide(target))
        return 1;
    return overhead_percent > 0 ? fmin(overhead_percent / OVERHEAD_PERCENT_AT_FULL_DUTY, 1)
                                : USUAL_DUTY;
}

struct control *control_open(const struct target *target, double overhead_percent,
                             bool starts_dense)
{
    struct source *source = open_source(target);
    if (!source)
        return NULL;
    struct control *control = xcalloc(1, sizeof *control);
    double duty = duty_for(target, overhead_percent);
    *control = (struct control){target, .source = source, .duty = starts_dense ? 1 : duty,
                                .later_duty = duty, .seed = monotonic_ns()};
    aggregator_init(&control->aggregator, &control->profile, true);
    return control;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    source_close(control->source);
    target_deinit(&control->running);
    aggregator_finish(&control->aggregator);
    profile_clear(&control->profile);
    free(control);
}

static void begin_spell(struct control *control)
{
    if (control->target->kind == TARGET_COMMAND) {
        AUTO_VECTOR pid_list command = {0};
        vector_push(&command, control->target->named.items[0].pid);
        AUTO_ERROR struct error *error = target_init_processes(&control->running, &command, true);
        if (error) {
            target_deinit(&control->running);
            control->running = (struct target){0};
            return;
        }
        control->target = &control->running;
    }
    control->source = open_source(control->target);
}

void control_stop(struct control *control)
{
    if (!control || !control->source)
        return;
    struct event_sink sink = aggregator_sink(&control->aggregator);
    control->source->finish(control->source, &sink);
    source_close(TAKE(control->source));
    event_emit(&sink, &(struct event){.kind = EVENT_MAPPINGS_LOST});
}

// Turns the samples so far into the time that they stand for.
static void weigh_samples(struct control *control)
{
    vector_each (sampled, &control->profile.binaries) {
        trace_table_add_all(&(*sampled)->control_samples, &(*sampled)->plain_samples,
                            (uint64_t)(PERIOD_NS / control->duty));
        trace_table_clear(&(*sampled)->plain_samples);
    }
}

void control_tend(struct control *control)
{
    if (!control)
        return;
    struct event_sink sink = aggregator_sink(&control->aggregator);
    if (control->duty > control->later_duty &&
        control->aggregator.samples[FATE_USED] >= DENSE_SAMPLES) {
        weigh_samples(control);
        control->duty = control->later_duty;
    }
    bool decides = monotonic_ns() - control->decided_at >= SPELL_NS;
    if (decides)
        control->decided_at = monotonic_ns();
    if (decides && random_fraction(&control->seed) >= control->duty)
        control_stop(control);
    else if (control->source)
        control->source->pump(control->source, &sink, -1, 0);
    else if (decides)
        begin_spell(control);
    if (monotonic_ns() - control->released_at >= NS_PER_SECOND) {
        control->released_at = monotonic_ns();
        aggregator_release_idle_binaries(&control->aggregator);
    }
}

void control_hand_in(struct control *control, struct profile *profile)
{
    if (!control)
        return;
    weigh_samples(control);
    vector_each (sampled, &control->profile.binaries) {
        struct binary *binary = profile_find(profile, &(*sampled)->id);
        if (!binary || !binary->traces.count)
            continue;
        trace_table_add_all(&binary->control_samples, &(*sampled)->control_samples, 1);
        binary_reset_counts(*sampled);
    }
}

size_t control_bytes(const struct control *control)
{
    return control ? aggregator_bytes_needed(&control->aggregator) : 0;
}
