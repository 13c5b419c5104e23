// Live SPE on a simulated machine. tests/e2e/test_spe.py checks the decoder against perf's.
#include "aggregator/count/aggregator.h"
#include "base/clock.h"
#include "collector/perf/spe/drain.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"

static struct fake_machine machine;
static struct perf_events events;
static struct spe_drain spe;
static struct profile profile;
static struct aggregator aggregator;

static void start(enum target_kind kind)
{
    machine = (struct fake_machine){.cpuinfo = ARM, {{"arm_spe_0", 11, DRIVER_SPE, .cpus = "0-1"}}};
    fake_machine_boot(&machine);
    machine.target.kind = kind;
    assert_ok(perf_events_open(&events, &machine.host,
                               &(struct event_request){.event = PMU_SPE_BRANCHES},
                               &machine.target));
    assert_ok(perf_events_add_mappings(&events));
    assert_ok(perf_events_map(&events));
    assert_ok(perf_events_start(&events, STREAM_SAMPLES));
    spe = (struct spe_drain){&events, .has_started = true};
    aggregator_init(&aggregator, &profile, false);
}

static int tear_down(__attribute__((unused)) void **state)
{
    aggregator_finish(&aggregator);
    profile_clear(&profile);
    spe_drain_deinit(&spe);
    perf_events_close(&events);
    fake_machine_deinit(&machine);
    return 0;
}

static void pass_time(void)
{
    machine.now += 10ULL * FAKE_NS_PER_TICK;
}

static void drain_after(uint64_t ns)
{
    machine.now += ns;
    struct event_sink sink = aggregator_sink(&aggregator), merged = spe_drain_begin(&spe, &sink);
    ring_set_drain(&events.rings, &merged);
    spe_drain_end(&spe);
    aggregator_flush(&aggregator);
}

static void drain(void)
{
    drain_after(NS_PER_SECOND);
}

static void map(pid_t pid, const char *path)
{
    pass_time();
    require(fake_ring_map(&machine.mappings[1].ring, machine.now, pid, 0x1000, 0x1000, path));
}

static void switch_to(pid_t pid)
{
    pass_time();
    fake_machine_switch(&machine, 0, pid);
}

static struct spe_record jump_now(void)
{
    pass_time();
    return (struct spe_record){{0x1040},
                               {0x1010},
                               .ticks = fake_machine_ticks(&machine),
                               .is_branch = true,
                               .is_retired = true};
}

static bool write_record(struct spe_record record)
{
    return fake_spe_write(&machine, 0, &record);
}

static struct trace trace_in(const char *path, struct trace_key key)
{
    vector_each (binary, &profile.binaries) {
        const struct trace *trace = trace_table_find(&(*binary)->traces, key);
        if (strcmp((*binary)->paths.items[0], path) == 0 && trace)
            return *trace;
    }
    return (struct trace){0};
}

static uint64_t jumps_in(const char *path)
{
    return trace_in(path, (struct trace_key){{0x40}, {0x10}, {NO_OFFSET}}).count;
}

static uint64_t counter(const char *name)
{
    return counters_get(&profile.counters, name);
}

TEST(every_kind_of_record_is_used_or_counted)
{
    start(TARGET_COMMAND);
    map(5, "/app");
    switch_to(5);
    struct spe_record records[6];
    for (size_t i = 0; i < COUNT_OF(records); i++)
        records[i] = jump_now();
    records[0].is_mispredicted = true;
    records[1].previous_target.v = 0x1020;
    records[2].is_not_taken = true;
    records[3].is_not_taken = true;
    records[3].previous_target.v = 0x1020;
    records[4].is_retired = false;
    records[5].is_branch = false;
    for (size_t i = 0; i < COUNT_OF(records); i++)
        write_record(records[i]);
    drain();
    struct trace jump = trace_in("/app", (struct trace_key){{0x40}, {0x10}, {NO_OFFSET}});
    assert_int_equal(jump.count, 2);
    assert_int_equal(jump.mispredicts, 1);
    assert_int_equal(trace_in("/app", (struct trace_key){{0x40}, {0x44}, {NO_OFFSET}}).count, 1);
    assert_int_equal(trace_in("/app", (struct trace_key){{RUN_FROM_WITHIN}, {0x20}, {0x40}}).count,
                     1);
    assert_int_equal(counter(COUNTER_SPE_RECORDS), 6);
    assert_int_equal(counter("branches.dropped.within_range"), 1);
    assert_int_equal(counter("branches.dropped.wrong_path"), 1);
    assert_int_equal(counter(COUNTER_SPE_NO_BRANCH), 1);
}

TEST(packets_may_straddle_the_end_of_the_area)
{
    start(TARGET_COMMAND);
    map(5, "/app");
    switch_to(5);
    for (int i = 1; i <= 250000; i++) {
        struct spe_record record = jump_now();
        record.thread = i % 3 ? 5 : 0; // so that sizes vary
        require(write_record(record));
        if (i % 10000 == 0)
            drain();
    }
    assert_true(machine.samples[0].aux_written > 3 * machine.samples[0].ring.control->aux_size);
    assert_int_equal(jumps_in("/app"), 250000);
    assert_int_equal(counter(COUNTER_SPE_DAMAGED), 0);
}

TEST(a_full_area_is_counted_and_sampling_resumes)
{
    start(TARGET_COMMAND);
    map(5, "/app");
    switch_to(5);
    uint64_t written = 0;
    while (write_record(jump_now()))
        written++;
    // The kernel stops it again at once if it is woken before there is room.
    drain();
    drain_after(NS_PER_MS);
    assert_true(write_record(jump_now()));
    drain();
    assert_int_equal(counter(COUNTER_SPE_TRUNCATED), 1);
    assert_int_equal(jumps_in("/app"), written + 1);
}

TEST(sampling_resumes_though_the_announcement_of_a_full_area_was_lost)
{
    start(TARGET_COMMAND);
    map(5, "/app");
    switch_to(5);
    drain();
    struct perf_event_mmap_page *control = machine.samples[0].ring.control;
    uint64_t head = control->data_head;
    while (write_record(jump_now()))
        continue;
    control->data_head = head;
    drain_after(NS_PER_MS);
    drain_after(NS_PER_MS);
    assert_true(write_record(jump_now()));
}

TEST(without_new_mappings_the_events_are_seldom_restarted)
{
    start(TARGET_COMMAND);
    map(5, "/app");
    switch_to(5);
    drain();
    write_record(jump_now());
    drain_after(NS_PER_SECOND / 10);
    assert_int_equal(jumps_in("/app"), 0);
    drain();
    assert_int_equal(jumps_in("/app"), 1);
}

TEST(restarts_take_a_thousandth_of_the_time_however_many_threads_there_are)
{
    start(TARGET_COMMAND);
    machine.ns_to_restart = 10 * NS_PER_MS;
    uint64_t began = machine.now;
    for (uint32_t thread = 6; thread < 206; thread++) {
        const uint32_t birth[] = {5, 5, thread, 5, 0, 0};
        pass_time();
        require(fake_ring_record(&machine.mappings[0].ring, machine.now, PERF_RECORD_FORK, birth,
                                 sizeof birth));
        drain();
    }
    uint64_t spent = (machine.samples[0].stops + machine.samples[1].stops) * machine.ns_to_restart;
    assert_in_range(spent, 1, (machine.now - began) / 1000);
}

TEST(a_full_area_restarts_its_own_cpu_only)
{
    start(TARGET_COMMAND);
    drain();
    while (write_record(jump_now()))
        continue;
    unsigned before = machine.samples[1].stops;
    drain_after(NS_PER_MS);
    drain_after(NS_PER_MS);
    assert_true(machine.samples[0].is_enabled);
    assert_int_equal(machine.samples[1].stops, before);
}

TEST(records_meet_the_mappings_of_their_time)
{
    start(TARGET_COMMAND);
    map(5, "/before");
    switch_to(5);
    write_record(jump_now());
    map(5, "/after");
    write_record(jump_now());
    write_record(jump_now());
    drain();
    assert_int_equal(jumps_in("/before"), 1);
    assert_int_equal(jumps_in("/after"), 2);
}

static void take_turns(enum target_kind kind)
{
    start(kind);
    map(5, "/five");
    map(6, "/six");
    for (int turn = 0; turn < 9; turn++) {
        switch_to(5 + turn % 2);
        write_record(jump_now());
    }
    drain();
    assert_int_equal(jumps_in("/five"), 5);
    assert_int_equal(jumps_in("/six"), 4);
}

TEST(switches_say_which_task_of_a_command_ran)
{
    take_turns(TARGET_COMMAND);
}

TEST(switches_say_who_ran_on_a_cpu)
{
    take_turns(TARGET_MACHINE);
}

TEST(a_context_packet_overrules_the_clock)
{
    start(TARGET_MACHINE);
    map(5, "/five");
    map(6, "/six");
    switch_to(5);
    struct spe_record early = jump_now(), foreign = jump_now();
    switch_to(6);
    early.thread = 6;
    foreign.thread = 70000; // its number outside our namespace
    write_record(early);
    write_record(foreign);
    drain();
    assert_int_equal(jumps_in("/six"), 1);
    assert_int_equal(jumps_in("/five"), 1);
}

TEST(after_lost_switches_nobody_is_blamed)
{
    start(TARGET_MACHINE);
    map(5, "/five");
    switch_to(5);
    write_record(jump_now());
    pass_time();
    const uint64_t lost[] = {0, 2};
    fake_ring_record(&machine.samples[0].ring, machine.now, PERF_RECORD_LOST, lost, sizeof lost);
    write_record(jump_now());
    drain();
    assert_int_equal(counter(COUNTER_SPE_NO_PROCESS), 1);
    assert_int_equal(jumps_in("/five"), 1);
}

TEST(any_bytes_decode_to_an_end)
{
    start(TARGET_COMMAND);
    struct event_sink sink = aggregator_sink(&aggregator);
    uint64_t seed = 11, whole = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + random_below(&seed, 40);
        AUTO_FREE uint8_t *bytes = xcalloc(size, 1);
        static const uint8_t headers[] = {0xb0, 0xb0, 0x01, 0x71, 0x20, 0x23, 0x00, 0x4a};
        for (size_t i = 0; i < size; i++)
            bytes[i] = random_below(&seed, 3) ? headers[random_below(&seed, COUNT_OF(headers))]
                                              : (uint8_t)random_next(&seed);
        struct spe_stream stream = {cursor_over(bytes, size), random_next(&seed)};
        for (struct spe_record record; spe_next_record(&stream, &record, &sink);)
            whole++;
    }
    assert_true(whole > 100);
    assert_int_equal(counter(COUNTER_SPE_RECORDS), whole + counter(COUNTER_SPE_DAMAGED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_kind_of_record_is_used_or_counted, tear_down),
        cmocka_unit_test_teardown(packets_may_straddle_the_end_of_the_area, tear_down),
        cmocka_unit_test_teardown(a_full_area_is_counted_and_sampling_resumes, tear_down),
        cmocka_unit_test_teardown(sampling_resumes_though_the_announcement_of_a_full_area_was_lost,
                                  tear_down),
        cmocka_unit_test_teardown(without_new_mappings_the_events_are_seldom_restarted, tear_down),
        cmocka_unit_test_teardown(
            restarts_take_a_thousandth_of_the_time_however_many_threads_there_are, tear_down),
        cmocka_unit_test_teardown(a_full_area_restarts_its_own_cpu_only, tear_down),
        cmocka_unit_test_teardown(records_meet_the_mappings_of_their_time, tear_down),
        cmocka_unit_test_teardown(switches_say_which_task_of_a_command_ran, tear_down),
        cmocka_unit_test_teardown(switches_say_who_ran_on_a_cpu, tear_down),
        cmocka_unit_test_teardown(a_context_packet_overrules_the_clock, tear_down),
        cmocka_unit_test_teardown(after_lost_switches_nobody_is_blamed, tear_down),
        cmocka_unit_test_teardown(any_bytes_decode_to_an_end, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
