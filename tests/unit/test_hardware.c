// The hardware source against simulated machines, which refuse what the real drivers refuse.
#include "aggregator/aggregator.h"
#include "collector/kernel/kernel_code.h"
#include "collector/source.h"
#include "tests/support/check.h"
#include "tests/support/fake_ring.h"

#include <errno.h>

enum {
    CPUS = 2,
    ATOM_PMU = 10
};

struct machine {
    struct perf_host host;
    const char *cpuinfo;
    bool has_pmu, hybrid, brs, old_kernel;
    int depth, paranoia;

    struct target target;
    struct named_process command;
    struct perf_event_attr attrs[CPUS]; // of the sampling events that were opened last
    struct fake_ring samples[CPUS], mappings[CPUS];
};

#define INTEL(model)                                                                               \
    "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: " #model "\nmodel name\t: 7\n"
#define AMD(flags) "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nflags\t\t: fpu " flags "\n"

static int refusal(const struct machine *machine, const struct perf_event_attr *attr, int cpu)
{
    bool sees_kernel =
        !attr->exclude_kernel ||
        (attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV));
    if (machine->paranoia > (sees_kernel ? 1 : 2))
        return EACCES;
    if (machine->old_kernel && (attr->build_id || attr->read_format))
        return EINVAL;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->branch_sample_type ? EOPNOTSUPP : 0;
    uint64_t pmu = attr->type == PERF_TYPE_HARDWARE ? attr->config >> 32 : attr->type;
    if (!machine->has_pmu || (machine->hybrid && (pmu == ATOM_PMU) != (cpu == 1)))
        return ENOENT;
    if (!attr->branch_sample_type)
        return 0;
    if (!machine->depth || attr->precise_ip)
        return EOPNOTSUPP;
    bool brs_accepts = attr->config == 0xc4 && !attr->freq && attr->sample_period > 16 &&
                       attr->branch_sample_type == 0x9;
    return machine->brs && !brs_accepts ? EINVAL : 0;
}

static int open_event(const struct perf_host *host, const struct perf_event_attr *attr,
                      struct perf_subject subject)
{
    int cpu = subject.cpu;
    struct machine *machine = (struct machine *)host;
    errno = refusal(machine, attr, cpu);
    if (errno)
        return -1;
    if (!attr->mmap)
        machine->attrs[cpu] = *attr;
    struct fake_ring *ring = attr->mmap ? &machine->mappings[cpu] : &machine->samples[cpu];
    if (ring->control)
        fake_ring_deinit(ring);
    return fake_ring_init(ring, attr->branch_sample_type ? 2 << 20 : 256 << 10);
}

static void put(const struct machine *machine, const char *directory, const char *name,
                const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", machine->host.root, directory, name);
    write_text_file(path, text);
}

static struct error *open_on(struct machine *machine, struct source_options options,
                             struct source **source)
{
    static int made;
    AUTO_FREE char *root = scratch_path("machine-%d", made++);
    AUTO_FREE char *depth = xasprintf("%d\n", machine->depth),
                   *paranoia = xasprintf("%d\n", machine->paranoia);
    const char *devices = "sys/bus/event_source/devices";
    machine->paranoia = machine->paranoia ?: 2;
    machine->host = (struct perf_host){root, open_event};
    put(machine, "proc", "cpuinfo", machine->cpuinfo);
    put(machine, "proc/sys/kernel", "perf_event_paranoid", paranoia);
    put(machine, "sys/devices/system/cpu", "online", "0-1\n");
    put(machine, "sys/devices/system/cpu", "present", "0-1\n");
    put(machine, devices, "uncore_imc/cpumask", "0\n");
    if (machine->hybrid) {
        put(machine, devices, "cpu_core/type", "4\n");
        put(machine, devices, "cpu_core/cpus", "0\n");
        put(machine, devices, "cpu_core/caps/branches", depth);
        put(machine, devices, "cpu_atom/type", "10\n");
        put(machine, devices, "cpu_atom/cpus", "1\n");
    } else if (machine->has_pmu) {
        put(machine, devices, "cpu/type", "4\n");
        put(machine, devices, "cpu/caps/branches", depth);
    }
    options.host = &machine->host;
    options.tracker = TRACKER_PERF;
    machine->command.pid = getpid();
    machine->target = (struct target){.named = {&machine->command, 1}};
    return source_open(&options, &machine->target, source);
}

TEST(each_cpu_gets_its_own_event)
{
    const uint64_t generic = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    const struct {
        struct machine machine;
        uint64_t configs[CPUS];
    } cases[] = {
        {{.cpuinfo = INTEL(85)}, {0x20c4, 0x20c4}},
        {{.cpuinfo = INTEL(85), .old_kernel = true}, {0x20c4, 0x20c4}},
        {{.cpuinfo = INTEL(92)}, {0x80c4, 0x80c4}},
        {{.cpuinfo = INTEL(250)}, {generic, generic}},
        {{.cpuinfo = INTEL(151), .hybrid = true}, {0x20c4, 0xc0c4}},
        {{.cpuinfo = INTEL(204), .hybrid = true}, {4ULL << 32 | generic, 10ULL << 32 | generic}},
        {{.cpuinfo = AMD("brs"), .brs = true}, {0xc4, 0xc4}},
        {{.cpuinfo = AMD("amd_lbr_v2")}, {0xc4, 0xc4}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct machine machine = cases[i].machine;
        machine.has_pmu = true;
        machine.depth = 16;
        AUTO(source_cleanup) struct source *source = NULL;
        assert_ok(open_on(&machine, (struct source_options){0}, &source));
        require(source && source->kind == SOURCE_HARDWARE);
        for (int cpu = 0; cpu < CPUS; cpu++) {
            assert_int_equal(machine.attrs[cpu].config, cases[i].configs[cpu]);
            assert_true(machine.attrs[cpu].inherit && machine.attrs[cpu].enable_on_exec);
        }
    }
}

TEST(a_named_source_never_falls_back_and_says_why)
{
    const struct {
        struct machine machine;
        const char *says;
    } cases[] = {
        {{.cpuinfo = AMD("hypervisor")}, "this virtual machine has no PMU; --source "},
        {{.cpuinfo = INTEL(85), .has_pmu = true}, "PMU does not record branches; --source "},
        {{.cpuinfo = AMD("brs"), .has_pmu = true, .brs = true, .depth = 16}, "use -c, not -F"},
        {{.cpuinfo = INTEL(85), .paranoia = 3}, "sudo sysctl kernel.perf_event_paranoid=2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct machine machine = cases[i].machine;
        struct source *source = NULL;
        struct source_options options = {.kind = SOURCE_HARDWARE, .frequency = 1000};
        assert_error_says(open_on(&machine, options, &source), cases[i].says);
        assert_null(source);
    }
}

TEST(plain_samples_use_cycles_where_there_is_a_pmu)
{
    struct machine with = {.cpuinfo = INTEL(85), .has_pmu = true}, without = {.cpuinfo = INTEL(85)};
    AUTO(source_cleanup) struct source *cycles = NULL, *clock = NULL;
    assert_ok(open_on(&with, (struct source_options){.kind = SOURCE_IP, .period = 5000}, &cycles));
    assert_ok(open_on(&without, (struct source_options){.kind = SOURCE_IP}, &clock));
    require(cycles && clock);
    assert_string_equal(cycles->event, "cycles, period 5000");
    assert_string_equal(clock->event, "cpu-clock at 4000 Hz");
}

TEST(the_kernel_is_sampled_alone)
{
    struct machine machine = {.cpuinfo = INTEL(85), .has_pmu = true, .depth = 32, .paranoia = 2};
    struct kernel_code kernel = {0};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_error_says(open_on(&machine, (struct source_options){.kernel = &kernel}, &source),
                      "kernel.perf_event_paranoid=1");
    machine.paranoia = 1;
    assert_ok(open_on(&machine, (struct source_options){.kernel = &kernel}, &source));
    const struct perf_event_attr *attr = &machine.attrs[0];
    assert_true(attr->exclude_user && !attr->exclude_kernel);
    assert_int_equal(attr->branch_sample_type, PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL);
}

TEST(branch_stacks_reach_the_profile)
{
    struct machine machine = {.cpuinfo = INTEL(85), .has_pmu = true, .depth = 32};
    AUTO(source_cleanup) struct source *source = NULL;
    assert_ok(open_on(&machine, (struct source_options){0}, &source));
    require(source);
    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, false);
    struct event_sink sink = aggregator_sink(&aggregator);

    struct branch loop[32];
    for (size_t i = 0; i < COUNT_OF(loop); i++)
        loop[i] = (struct branch){{0x1040}, {0x1010}, i == 5 ? BRANCH_MISPREDICTED : 0};
    fake_ring_map(&machine.mappings[1], 1, 5, 0x1000, 0x1000, "/app");
    for (uint64_t time = 2; time < 10002; time++) {
        assert_true(
            fake_ring_sample(&machine.samples[time % CPUS], time, 5,
                             &(struct sample_event){5, {0x1010}, true, 32, .branches = loop}));
        if (time % 3000 == 0)
            source->pump(source, &sink, -1, 0);
    }
    source->finish(source, &sink);
    aggregator_finish(&aggregator);

    require(profile.binaries.count == 1 && machine.samples[0].wraps);
    const struct trace *trace = trace_table_slot(&profile.binaries.items[0]->traces,
                                                 (struct trace_key){{0x40}, {0x10}, {0x40}});
    assert_int_equal(trace->count, 31 * 10000);
    assert_int_equal(trace->mispredicts, 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_gets_its_own_event),
        cmocka_unit_test(a_named_source_never_falls_back_and_says_why),
        cmocka_unit_test(plain_samples_use_cycles_where_there_is_a_pmu),
        cmocka_unit_test(the_kernel_is_sampled_alone),
        cmocka_unit_test(branch_stacks_reach_the_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
