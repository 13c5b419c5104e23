// The hardware sources against simulated machines.
#include "aggregator/count/aggregator.h"
#include "collector/perf/kernel/kernel_code.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"

#define MACHINE AUTO(fake_machine_deinit) struct fake_machine

#define LBR {"cpu", 4, DRIVER_INTEL, 32, NULL}
#define NO_LBR {"cpu", 4, DRIVER_INTEL, 0, NULL}
#define HYBRID {"cpu_core", 4, DRIVER_INTEL, 32, "0"}, {"cpu_atom", 10, DRIVER_INTEL, 32, "1"}
#define BRS {"cpu", 4, DRIVER_BRS, 16, NULL}
#define LBR_V2 {"cpu", 4, DRIVER_LBR_V2, 16, NULL}
#define ARM_CORES(depth) {"armv8_pmuv3_0", 8, DRIVER_ARM, depth, "0-1"}
#define BIG_LITTLE(depth_of_little)                                                                \
    {"armv9_cortex_a520", 8, DRIVER_ARM, depth_of_little, "0"},                                    \
        {"armv9_cortex_x4", 9, DRIVER_ARM, 64, "1"}
#define SPE(cpus) {"arm_spe_0", 11, DRIVER_SPE, 0, cpus}
#define GENERIC PERF_COUNT_HW_BRANCH_INSTRUCTIONS

TEST(each_cpu_gets_its_own_event)
{
    const struct {
        struct fake_machine machine;
        const char *named;
        uint32_t types[FAKE_CPUS];
        uint64_t configs[FAKE_CPUS];
    } cases[] = {
        {{.cpuinfo = INTEL(85), {LBR}}, NULL, {4, 4}, {0x20c4, 0x20c4}},
        {{.cpuinfo = INTEL(85), {LBR}, .old_kernel = true}, NULL, {4, 4}, {0x20c4, 0x20c4}},
        {{.cpuinfo = INTEL(92), {LBR}}, NULL, {4, 4}, {0x80c4, 0x80c4}},
        {{.cpuinfo = INTEL(250), {LBR}}, NULL, {0, 0}, {GENERIC, GENERIC}},
        {{.cpuinfo = INTEL(151), {HYBRID}}, NULL, {4, 10}, {0x20c4, 0xc0c4}},
        {{.cpuinfo = INTEL(204), {HYBRID}}, NULL, {4, 10}, {0xfbc4, 0xfbc4}},
        // Only the large cores' code is known, and both kinds must count the same.
        {{.cpuinfo = INTEL(170), {HYBRID}},
         NULL,
         {0, 0},
         {4ULL << 32 | GENERIC, 10ULL << 32 | GENERIC}},
        {{.cpuinfo = AMD("brs"), {BRS}}, NULL, {4, 4}, {0xc4, 0xc4}},
        {{.cpuinfo = AMD("amd_lbr_v2"), {LBR_V2}}, NULL, {4, 4}, {0xc4, 0xc4}},
        {{.cpuinfo = ARM, {ARM_CORES(32), SPE("0-1")}}, NULL, {8, 8}, {0xc, 0xc}},
        {{.cpuinfo = ARM, {BIG_LITTLE(32)}}, NULL, {8, 9}, {0xc, 0xc}},

        {{.cpuinfo = INTEL(85), {LBR}}, "r81c4", {4, 4}, {0x81c4, 0x81c4}},
        {{.cpuinfo = INTEL(85), {LBR}}, "branch-misses", {4, 4}, {0xc5, 0xc5}},
        {{.cpuinfo = INTEL(85), {LBR}}, "cpu/event=0xc4,umask=32/", {4, 4}, {0x20c4, 0x20c4}},
        {{.cpuinfo = INTEL(151), {HYBRID}}, "cycles", {4, 10}, {0x3c, 0x3c}},
        {{.cpuinfo = INTEL(151), {HYBRID}}, "cpu_atom/r1/,cpu_core/r2/", {4, 10}, {2, 1}},
        {{.cpuinfo = ARM, {ARM_CORES(32)}}, "cycles", {8, 8}, {0x11, 0x11}},
        {{.cpuinfo = ARM, {ARM_CORES(32)}}, "branches", {8, 8}, {0x21, 0x21}},
        {{.cpuinfo = AMD(""), {LBR_V2}}, "event=0x1c2", {4, 4}, {0x1000000c2, 0x1000000c2}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MACHINE machine = cases[i].machine;
        AUTO(source_cleanup) struct source *source = NULL;
        assert_ok(
            fake_machine_open(&machine, (struct source_options){.event = cases[i].named}, &source));
        require(source && source->kind == SOURCE_HARDWARE);
        for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
            const struct perf_event_attr *attr = &machine.samples[cpu].attr;
            assert_int_equal(attr->type, cases[i].types[cpu]);
            assert_int_equal(attr->config, cases[i].configs[cpu]);
            assert_int_equal(attr->sample_period, machine.samples[0].attr.sample_period);
            assert_true(attr->inherit && attr->enable_on_exec);
        }
    }
}

TEST(a_named_source_never_falls_back_and_says_why)
{
    const struct {
        struct fake_machine machine;
        struct source_options options;
        const char *says;
    } cases[] = {
        {{.cpuinfo = AMD("hypervisor")}, {0}, "this virtual machine has no PMU; --source "},
        {{.cpuinfo = INTEL(85), {NO_LBR}}, {0}, "PMU does not record branches; --source "},
        {{.cpuinfo = AMD("brs"), {BRS}}, {.frequency = 1000}, "use -c, not -F"},
        {{.cpuinfo = INTEL(85), .paranoia = 3}, {0}, "sudo sysctl kernel.perf_event_paranoid=2"},
        {{.cpuinfo = ARM, {BIG_LITTLE(0)}}, {0}, "cores"},
        {{.cpuinfo = ARM, {ARM_CORES(0)}}, {.kind = SOURCE_SPE}, "modprobe arm_spe_pmu"},
        {{.cpuinfo = ARM, {ARM_CORES(0), SPE("1")}}, {.kind = SOURCE_SPE}, "CPU 0 lacks"},
        {{.cpuinfo = INTEL(85), {LBR}}, {.event = "nothing"}, "no event or term 'nothing'"},
        {{.cpuinfo = INTEL(85), {LBR}}, {.event = "umask=256"}, "umask is too large"},
        {{.cpuinfo = INTEL(85), {LBR}}, {.event = "umask=x"}, "umask needs a number"},
        {{.cpuinfo = INTEL(151), {HYBRID}}, {.event = "cpu_core/r1/"}, "add cpu_atom/EVENT/"},
        {{.cpuinfo = INTEL(85), {LBR}, .delivery = DELIVERS_NOTHING}, {0}, "gave no samples"},
        {{.cpuinfo = AMD("hypervisor"), {LBR_V2}, .delivery = DELIVERS_EMPTY_STACKS},
         {0},
         "only empty stacks (the host must"},
        {{.cpuinfo = INTEL(85), {LBR}, .delivery = DELIVERS_OTHER_BRANCHES}, {0}, "not its own"},
        {{.cpuinfo = ARM, {SPE("0-1")}, .delivery = DELIVERS_NOTHING},
         {.kind = SOURCE_SPE},
         "gave no samples"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MACHINE machine = cases[i].machine;
        struct source *source = NULL;
        struct source_options options = cases[i].options;
        options.kind = options.kind ?: SOURCE_HARDWARE;
        assert_error_says(fake_machine_open(&machine, options, &source), cases[i].says);
        assert_null(source);
    }
}

TEST(auto_passes_over_hardware_that_fails_the_self_test)
{
    static const struct {
        enum fake_delivery delivery;
        const char *says;
    } cases[] = {
        {DELIVERS_EMPTY_STACKS, "only empty stacks"},
        {DELIVERS_REVERSED_STACKS, "% contradict its code"},
        {DELIVERS_STALE_ENTRIES, "19% contradict its code"},
        {DELIVERS_FROZEN_STACKS, "stacks that froze"},
        {DELIVERS_TRUNCATED_ADDRESSES, "50% contradict its code"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MACHINE machine = {.cpuinfo = INTEL(85), {LBR}, .delivery = cases[i].delivery};
        AUTO(source_cleanup) struct source *source = NULL;
        assert_ok(fake_machine_open(&machine, (struct source_options){0}, &source));
        require(source && source->kind != SOURCE_HARDWARE);
        assert_non_null(strstr(source->reason, "CPU GenuineIntel,6,85"));
        assert_non_null(strstr(source->reason, cases[i].says));
    }
}

TEST(auto_takes_spe_where_there_are_no_branch_stacks)
{
    MACHINE machine = {.cpuinfo = ARM, {ARM_CORES(0), SPE("0-1")}};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_ok(fake_machine_open(&machine, (struct source_options){0}, &source));
    require(source && source->kind == SOURCE_SPE);
    assert_int_equal(machine.samples[1].attr.type, 11);
    assert_int_equal(machine.samples[1].attr.config, 1ULL << 32 | 1 << 16 | 1);
}

TEST(plain_samples_use_cycles_where_there_is_a_pmu)
{
    MACHINE with = {.cpuinfo = INTEL(85), {NO_LBR}}, without = {.cpuinfo = INTEL(85)};
    AUTO(source_cleanup) struct source *cycles = NULL, *clock = NULL;
    assert_ok(fake_machine_open(&with, (struct source_options){.kind = SOURCE_IP, .period = 5000},
                                &cycles));
    assert_ok(fake_machine_open(&without, (struct source_options){.kind = SOURCE_IP}, &clock));
    require(cycles && clock);
    assert_string_equal(cycles->event, "cycles, period 5000");
    assert_string_equal(clock->event, "cpu-clock at 4000 Hz");
}

TEST(the_kernel_is_sampled_alone)
{
    MACHINE machine = {.cpuinfo = INTEL(85), {LBR}};
    struct kernel_code kernel = {0};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_error_says(
        fake_machine_open(&machine, (struct source_options){.kernel = &kernel}, &source),
        "kernel.perf_event_paranoid=1");
    machine.paranoia = 1;
    assert_ok(fake_machine_open(&machine, (struct source_options){.kernel = &kernel}, &source));
    const struct perf_event_attr *attr = &machine.samples[0].attr;
    assert_true(attr->exclude_user && !attr->exclude_kernel);
    assert_int_equal(attr->branch_sample_type, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL);
}

TEST(kernel_stacks_need_an_amd_cpu_that_freezes_them)
{
    MACHINE machine = {.cpuinfo = AMD("amd_lbr_v2"), {LBR_V2}, .paranoia = 1};
    struct kernel_code kernel = {0};
    struct source_options options = {.kernel = &kernel};
    AUTO(source_cleanup) struct source *unfrozen = NULL, *frozen = NULL;
    assert_ok(fake_machine_open(&machine, options, &unfrozen));
    require(unfrozen && unfrozen->kind == SOURCE_IP);
    assert_non_null(strstr(unfrozen->reason, "cannot freeze LBR"));
    machine.freezes_lbr = true;
    assert_ok(fake_machine_open(&machine, options, &frozen));
    require(frozen && frozen->kind == SOURCE_HARDWARE);
}

TEST(guests_are_excluded_and_chains_precise_as_far_as_the_pmu_allows)
{
    const struct {
        struct fake_machine machine;
        bool call_chains, exclude_guest;
        unsigned precise_ip;
    } cases[] = {
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 3}, false, true, 0},
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 3}, true, true, 2},
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 1}, true, true, 1},
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 3, .old_kernel = true}, true, true, 2},
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 3, .refuses_precision = true}, true, true, 0},
        {{.cpuinfo = INTEL(85), {LBR}, .max_precise = 3, .refuses_exclude_guest = true},
         true,
         false,
         2},
        {{.cpuinfo = AMD("amd_lbr_v2"), {LBR_V2}}, true, true, 0},
        {{.cpuinfo = ARM, {ARM_CORES(32)}}, true, true, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MACHINE machine = cases[i].machine;
        AUTO(source_cleanup) struct source *source = NULL;
        assert_ok(fake_machine_open(
            &machine, (struct source_options){.call_chains = cases[i].call_chains}, &source));
        require(source && source->kind == SOURCE_HARDWARE && !source->warnings.count);
        const struct perf_event_attr *attr = &machine.samples[1].attr;
        assert_int_equal(attr->exclude_guest, cases[i].exclude_guest);
        assert_int_equal(attr->precise_ip, cases[i].precise_ip);
        assert_int_equal(attr->read_format, machine.old_kernel ? 0 : READ_FORMAT_LOST);
    }
}

TEST(late_call_chains_are_found_before_the_run)
{
    MACHINE machine = {.cpuinfo = AMD("amd_lbr_v2"), {LBR_V2}, .delivery = DELIVERS_LATE_CHAINS};
    AUTO(source_cleanup) struct source *named = NULL, *flat = NULL, *best = NULL;
    assert_ok(fake_machine_open(
        &machine, (struct source_options){SOURCE_HARDWARE, .call_chains = true}, &named));
    require(named && named->warnings.count == 1);
    assert_non_null(strstr(named->warnings.items[0], "only 0 of 50 fitted"));
    assert_ok(fake_machine_open(&machine, (struct source_options){0}, &flat));
    require(flat && flat->kind == SOURCE_HARDWARE && !flat->warnings.count);

    struct source *lookahead = NULL;
    error_free(
        fake_machine_open(&machine, (struct source_options){.kind = SOURCE_LOOKAHEAD}, &lookahead));
    enum source_kind expected = lookahead ? SOURCE_LOOKAHEAD : SOURCE_HARDWARE;
    source_close(lookahead);
    assert_ok(fake_machine_open(&machine, (struct source_options){.call_chains = true}, &best));
    require(best && best->kind == expected);
}

TEST(samples_of_a_guest_are_not_looked_up_in_its_host)
{
    MACHINE machine = {.cpuinfo = INTEL(85), {NO_LBR}, .refuses_exclude_guest = true};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_ok(fake_machine_open(&machine, (struct source_options){.kind = SOURCE_IP}, &source));
    require(source);
    fake_ring_map(&machine.mappings[1].ring, 1, 5, 0x1000, 0x1000, "/qemu");
    const uint16_t modes[] = {PERF_RECORD_MISC_USER, PERF_RECORD_MISC_GUEST_USER,
                              PERF_RECORD_MISC_GUEST_KERNEL};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct {
            struct perf_event_header header;
            uint64_t ip;
            uint32_t process, thread;
            uint64_t time;
        } sample = {{PERF_RECORD_SAMPLE, modes[i], sizeof sample}, 0x1010, 5, 5, 2 + i};
        assert_true(fake_ring_write(&machine.samples[1].ring, &sample.header));
    }
    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, false);
    struct event_sink sink = aggregator_sink(&aggregator);
    source->finish(source, &sink);
    aggregator_finish(&aggregator);
    assert_int_equal(counters_get(&profile.counters, "samples.used"), 1);
    assert_int_equal(counters_get(&profile.counters, "records.guest_samples"), 2);
}

TEST(branch_stacks_reach_the_profile)
{
    MACHINE machine = {.cpuinfo = INTEL(85), {LBR}};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_ok(fake_machine_open(&machine, (struct source_options){0}, &source));
    require(source);
    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, false);
    struct event_sink sink = aggregator_sink(&aggregator);

    struct branch loop[32];
    for (size_t i = 0; i < COUNT_OF(loop); i++)
        loop[i] = (struct branch){{0x1040}, {0x1010}, i == 5 ? BRANCH_MISPREDICTED : 0};
    fake_ring_map(&machine.mappings[1].ring, 1, 5, 0x1000, 0x1000, "/app");
    for (uint64_t time = 2; time < 10002; time++) {
        assert_true(
            fake_ring_sample(&machine.samples[time % FAKE_CPUS].ring, time, 5,
                             &(struct sample_event){5, {0x1010}, true, 32, .branches = loop}));
        if (time % 3000 == 0)
            source->pump(source, &sink, -1, 0);
    }
    source->finish(source, &sink);
    aggregator_finish(&aggregator);

    require(profile.binaries.count == 1 && machine.samples[0].ring.wraps);
    const struct trace *trace = trace_table_find(&profile.binaries.items[0]->traces,
                                                 (struct trace_key){{0x40}, {0x10}, {0x40}});
    assert_int_equal(trace->count, 31 * 10000);
    assert_int_equal(trace->mispredicts, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_gets_its_own_event),
        cmocka_unit_test(a_named_source_never_falls_back_and_says_why),
        cmocka_unit_test(auto_passes_over_hardware_that_fails_the_self_test),
        cmocka_unit_test(auto_takes_spe_where_there_are_no_branch_stacks),
        cmocka_unit_test(plain_samples_use_cycles_where_there_is_a_pmu),
        cmocka_unit_test(the_kernel_is_sampled_alone),
        cmocka_unit_test(kernel_stacks_need_an_amd_cpu_that_freezes_them),
        cmocka_unit_test(guests_are_excluded_and_chains_precise_as_far_as_the_pmu_allows),
        cmocka_unit_test(late_call_chains_are_found_before_the_run),
        cmocka_unit_test(samples_of_a_guest_are_not_looked_up_in_its_host),
        cmocka_unit_test(branch_stacks_reach_the_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
