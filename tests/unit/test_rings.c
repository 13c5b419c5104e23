// The order of records across rings, and what happens when rings overflow.
#include "aggregator/count/aggregator.h"
#include "aggregator/model/proc_maps.h"
#include "base/clock.h"
#include "collector/perf/events/ring_set.h"
#include "collector/perf/tracking/recovery.h"
#include "tests/support/check.h"
#include "tests/support/fake_ring.h"

enum {
    MAPPINGS_A,
    MAPPINGS_B,
    SAMPLES_A,
    SAMPLES_B,
    RINGS,
    RING_SIZE = 8192
};

static struct fake_ring kernel[RINGS];
static ring_set rings;
static struct profile profile;
static struct aggregator aggregator;
static struct recovery recovery;

static int set_up(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < RINGS; i++) {
        struct ring_member member = {
            .fd = fake_ring_init(&kernel[i], RING_SIZE),
            .layout = {PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME, .sample_id_all = true},
            .carries_mappings = i <= MAPPINGS_B};
        assert_ok(ring_map(&member.ring, member.fd, RING_SIZE / 4096));
        vector_push(&rings, member);
    }
    aggregator_init(&aggregator, &profile, false);
    recovery = (struct recovery){0};
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < RINGS; i++)
        fake_ring_deinit(&kernel[i]);
    ring_set_clear(&rings);
    recovery_deinit(&recovery);
    aggregator_finish(&aggregator);
    profile_clear(&profile);
    return 0;
}

static void drain(void)
{
    struct event_sink counting = aggregator_sink(&aggregator);
    struct event_sink guarded = recovery_begin_drain(&recovery, &counting);
    ring_set_drain(&rings, &guarded);
    recovery_end_drain(&recovery);
}

static void write_sample(size_t ring, uint64_t time, pid_t pid, uint64_t ip)
{
    assert_true(fake_ring_sample(&kernel[ring], time, pid, &(struct sample_event){.ip = {ip}}));
}

static uint64_t samples_in(const char *path_part)
{
    uint64_t samples = 0;
    vector_each (binary, &profile.binaries)
        samples += strstr((*binary)->paths.items[0], path_part) ? (*binary)->samples : 0;
    return samples;
}

// Not the address of a function, which /proc does not show as code under qemu-user.
static uint64_t own_code(char **path)
{
    AUTO(proc_maps_deinit) struct proc_maps maps;
    require(proc_maps_read(&maps, (struct task_id){getpid(), getpid()}));
    const struct proc_mapping *mapping = maps.mappings.items;
    while (!mapping->executable || mapping->map.path[0] != '/')
        mapping++;
    *path = xstrdup(mapping->map.path);
    return mapping->map.start.v;
}

TEST(samples_meet_the_mapping_of_their_time_whatever_the_ring)
{
    static const char *const paths[] = {"/first", "/second"};
    uint64_t seed = 3, expected[2] = {0}, current = 0;
    assert_true(fake_ring_map(&kernel[MAPPINGS_A], 1, 5, 0x1000, 0x1000, paths[0]));
    for (uint64_t time = 2; time < 20000; time++) {
        if (random_below(&seed, 4) == 0) {
            current = !current;
            assert_true(fake_ring_map(&kernel[random_below(&seed, 2)], time, 5, 0x1000, 0x1000,
                                      paths[current]));
        } else {
            write_sample(SAMPLES_A + random_below(&seed, 2), time, 5, 0x1800);
            expected[current]++;
        }
        if (time % 40 == 39)
            drain();
    }
    assert_int_equal(samples_in(paths[0]), expected[0]);
    assert_int_equal(samples_in(paths[1]), expected[1]);
    assert_true(kernel[MAPPINGS_A].wraps > 0);
}

TEST(after_an_overflow_samples_are_dropped_until_proc_is_read)
{
    pid_t self = getpid();
    AUTO_FREE char *own = NULL;
    uint64_t here = own_code(&own), time = 1;
    while (fake_ring_map(&kernel[MAPPINGS_A], time++, self, here, 16, "/stale"))
        continue;
    // The mapping that did not fit would have replaced this one too.
    assert_true(fake_ring_map(&kernel[MAPPINGS_B], time++, self, here, 16, "/stale"));
    for (int round = 0; round < 5; round++) {
        write_sample(SAMPLES_A, round ? monotonic_ns() : time, self, here);
        drain();
    }
    assert_int_equal(samples_in("/stale"), 0);
    assert_int_equal(aggregator.samples[FATE_UNMAPPED], 3);
    assert_int_equal(samples_in(own), 2);
    assert_int_equal(counters_get(&profile.counters, COUNTER_MAPPING_GAPS), 1);
}

TEST(a_reading_of_proc_takes_effect_at_its_own_time)
{
    AUTO_FREE char *own = NULL;
    uint64_t here = own_code(&own), before = monotonic_ns();
    AUTO(target_deinit) struct target target = {0};
    target_init_command(&target, getpid());
    recovery.target = &target;
    recovery_read_target(&recovery);
    // Whatever lay at that address earlier, we cannot know it.
    write_sample(SAMPLES_A, before, getpid(), here);
    write_sample(SAMPLES_B, monotonic_ns(), getpid(), here);
    fake_ring_map(&kernel[MAPPINGS_A], monotonic_ns(), getpid(), here, 16, "/later");
    write_sample(SAMPLES_A, monotonic_ns(), getpid(), here);
    drain();
    assert_int_equal(aggregator.samples[FATE_UNMAPPED], 1);
    assert_int_equal(samples_in(own), 1);
    assert_int_equal(samples_in("/later"), 1);
}

TEST(one_event_speaks_for_each_thread)
{
    struct duplicate_filter duplicates = {0};
    uint64_t seed = 5, passed = 0, turns = 100000;
    for (uint64_t turn = 0; turn < turns; turn++) {
        // Threads come and go, and each has two events that fire in either order.
        pid_t thread = (pid_t)(turn / 10 + random_below(&seed, 20));
        uint64_t first = random_below(&seed, 2), time = (UINT32_MAX - turns / 2 + turn) * NS_PER_MS;
        passed += !duplicate_filter_drops(&duplicates,
                                          (struct record_stamp){time, 7 + first, .thread = thread});
        passed += !duplicate_filter_drops(&duplicates,
                                          (struct record_stamp){time, 8 - first, .thread = thread});
    }
    assert_int_equal(passed, turns);
    assert_true(duplicates.chosen.count < 2000);
    u64_map_clear(&duplicates.chosen);
}

TEST(lost_and_throttled_samples_are_counted_and_cost_no_mappings)
{
    const uint64_t lost[] = {1, 42}, throttle[] = {0, 1, 1};
    fake_ring_map(&kernel[MAPPINGS_A], 1, 5, 0x1000, 0x1000, "/app");
    fake_ring_record(&kernel[SAMPLES_A], 2, PERF_RECORD_LOST, lost, sizeof lost);
    fake_ring_record(&kernel[SAMPLES_A], 3, PERF_RECORD_THROTTLE, throttle, sizeof throttle);
    write_sample(SAMPLES_A, 4, 5, 0x1000);
    drain();
    assert_int_equal(counters_get(&profile.counters, COUNTER_LOST), 42);
    assert_int_equal(counters_get(&profile.counters, COUNTER_THROTTLED), 1);
    assert_int_equal(samples_in("/app"), 1);
}

TEST(malformed_records_are_counted_and_passed)
{
    const uint64_t too_short[] = {1};
    fake_ring_record(&kernel[MAPPINGS_A], 1, PERF_RECORD_MMAP2, too_short, sizeof too_short);
    kernel[SAMPLES_A].control->data_head += 64; // zeros: a record of no size
    drain();
    write_sample(SAMPLES_A, 4, 5, 0x1000);
    drain();
    assert_int_equal(counters_get(&profile.counters, COUNTER_MALFORMED), 2);
    assert_int_equal(aggregator.samples[FATE_UNMAPPED], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(samples_meet_the_mapping_of_their_time_whatever_the_ring,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(after_an_overflow_samples_are_dropped_until_proc_is_read,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reading_of_proc_takes_effect_at_its_own_time, set_up,
                                        tear_down),
        cmocka_unit_test(one_event_speaks_for_each_thread),
        cmocka_unit_test_setup_teardown(lost_and_throttled_samples_are_counted_and_cost_no_mappings,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(malformed_records_are_counted_and_passed, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
