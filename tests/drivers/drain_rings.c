// drain_rings RECORDING SAMPLES HELPERS RATE: cuts the branch stacks of a perf.data into ones of
// 32, and passes that many, in random order, through the rings of a large machine into an
// aggregator. Another thread writes RATE a second. With a RATE of 0, writing and draining take
// turns.
#include "aggregator/count/aggregator.h"
#include "base/clock.h"
#include "collector/perf/events/ring_set.h"
#include "tests/support/check.h"
#include "tests/support/fake_ring.h"
#include "tests/support/recording.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    CPUS = 256,
    DEPTH = 32,
    RING_BYTES = 2 << 20,
    SAMPLES_A_TURN = 100 * 1000, // what gathers between two drains of p2b-record's
};

struct sample_record {
    struct perf_event_header header;
    run_addr ip;
    pid_t process, thread;
    uint64_t time, count;
    struct branch stack[DEPTH];
};

struct bench {
    struct aggregator aggregator;
    VECTOR(struct sample_record) pool;
    struct fake_ring cpus[CPUS];
    uint64_t wanted, rate, written, lost;
    atomic_bool is_done;
};

static void cut_stacks(void *context, const struct event *event)
{
    struct bench *bench = context;
    struct event_sink sink = aggregator_sink(&bench->aggregator);
    if (event->kind != EVENT_SAMPLE && event->kind != EVENT_EXIT)
        event_emit(&sink, event);
    size_t count = event->kind == EVENT_SAMPLE ? event->sample.branch_count : 0;
    for (size_t first = 0; first + DEPTH <= count; first += DEPTH) {
        const struct branch *stack = event->sample.branches + first;
        struct sample_record record = {
            {PERF_RECORD_SAMPLE, 0, sizeof record}, stack->to, event->pid, .count = DEPTH};
        memcpy(record.stack, stack, sizeof record.stack);
        vector_push(&bench->pool, record);
    }
}

static void load(struct bench *bench, const char *path)
{
    AUTO(recording_free) struct recording recording;
    recording_load(&recording, path);
    vector_each (record, &recording.records)
        record_emit(&recording.layout, *record, 0, &(struct event_sink){cut_stacks, bench});
    require(bench->pool.count);
    // Neighbours in a long stack share their branches, as real samples do not.
    uint64_t seed = 1;
    for (size_t left = bench->pool.count; left > 1; left--) {
        struct sample_record *other = &bench->pool.items[random_below(&seed, left)];
        struct sample_record moved = *other;
        *other = bench->pool.items[left - 1];
        bench->pool.items[left - 1] = moved;
    }
}

static void write_until(struct bench *bench, uint64_t total)
{
    for (; bench->written < total && bench->written < bench->wanted; bench->written++) {
        struct sample_record *record = &bench->pool.items[bench->written % bench->pool.count];
        record->time = bench->written + 1;
        bench->lost += !fake_ring_write(&bench->cpus[bench->written % CPUS], &record->header);
    }
    bench->is_done = bench->written == bench->wanted;
}

static void *write_steadily(void *context)
{
    struct bench *bench = context;
    for (uint64_t began = monotonic_ns(); !bench->is_done; usleep(200))
        write_until(bench, (monotonic_ns() - began) * bench->rate / NS_PER_SECOND);
    return NULL;
}

static void open_rings(struct bench *bench, ring_set *rings)
{
    for (size_t cpu = 0; cpu < CPUS; cpu++) {
        struct ring_member member = {.fd = fake_ring_init(&bench->cpus[cpu], RING_BYTES),
                                     .layout = {PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                PERF_SAMPLE_TIME | PERF_SAMPLE_BRANCH_STACK}};
        assert_ok(ring_map(&member.ring, member.fd, RING_BYTES / (size_t)getpagesize()));
        // The kernel's rings have all their pages from the start.
        memset((char *)bench->cpus[cpu].control + getpagesize(), 0, RING_BYTES);
        memset((void *)member.ring.data, 0, RING_BYTES);
        vector_push(rings, member);
    }
}

int main(int argc, char **argv)
{
    require(argc == 5);
    static struct bench bench;
    bench.wanted = strtoull(argv[2], NULL, 10);
    bench.rate = strtoull(argv[4], NULL, 10);
    AUTO(profile_clear) struct profile profile = {0};
    aggregator_init(&bench.aggregator, &profile, false);
    load(&bench, argv[1]);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--)
        aggregator_add_tally_thread(&bench.aggregator);
    AUTO(ring_set_clear) ring_set rings = {0};
    open_rings(&bench, &rings);

    pthread_t writer = {0};
    uint64_t began = monotonic_ns(), draining = 0, own = 0;
    require(!bench.rate || pthread_create(&writer, NULL, write_steadily, &bench) == 0);
    struct event_sink sink = aggregator_sink(&bench.aggregator);
    for (bool is_last = false; !is_last;) {
        if (bench.rate)
            usleep(1000);
        else
            write_until(&bench, bench.written + SAMPLES_A_TURN);
        is_last = bench.is_done;
        draining -= monotonic_ns();
        own -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
        ring_set_drain(&rings, &sink);
        own += clock_ns(CLOCK_THREAD_CPUTIME_ID);
        draining += monotonic_ns();
    }
    uint64_t elapsed = monotonic_ns() - began;
    require(!bench.rate || pthread_join(writer, NULL) == 0);
    aggregator_finish(&bench.aggregator);

    size_t traces = 0;
    vector_each (binary, &profile.binaries)
        traces += (*binary)->traces.count;
    uint64_t counted = counters_get(&profile.counters, "branches.seen") / DEPTH;
    require(counted + bench.lost == bench.wanted);
    printf("{\"counted\": %zu, \"lost\": %zu, \"traces\": %zu, \"elapsed_ns\": %zu, "
           "\"draining_ns\": %zu, \"own_ns\": %zu}\n",
           (size_t)counted, (size_t)bench.lost, traces, (size_t)elapsed, (size_t)draining,
           (size_t)own);
    return 0;
}
