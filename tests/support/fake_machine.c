#include "tests/support/fake_machine.h"

#include "base/clock.h"
#include "collector/perf/audit.h"
#include "collector/perf/self_test.h"
#include "collector/sources.h"
#include "tests/support/check.h"

#include <errno.h>

enum {
    TEST_DEPTH = 16
};

static bool serves(const struct fake_pmu *pmu, int cpu)
{
    return !pmu->cpus || strchr(pmu->cpus, '0' + cpu);
}

// x86 tries a generic event on the PMU that it names, or else on number 4. Arm tries each.
static const struct fake_pmu *pmu_for(const struct fake_machine *machine,
                                      const struct perf_event_attr *attr, int cpu)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE;
    for (size_t i = 0; i < COUNT_OF(machine->pmus) && machine->pmus[i].name; i++) {
        const struct fake_pmu *pmu = &machine->pmus[i];
        uint64_t type = !is_generic                 ? attr->type
                        : pmu->driver == DRIVER_ARM ? attr->config >> 32 ? 0 : pmu->type
                                                    : attr->config >> 32 ?: PERF_TYPE_RAW;
        if (type == pmu->type && serves(pmu, cpu))
            return pmu;
    }
    return NULL;
}

static int refusal_by(const struct fake_pmu *pmu, const struct perf_event_attr *attr)
{
    const uint64_t levels = PERF_SAMPLE_BRANCH_PLM_ALL, kinds = attr->branch_sample_type & ~levels;
    const uint64_t intel_only = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_ABORT_TX |
                                PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX;
    if (pmu->driver == DRIVER_SPE)
        return attr->freq ? EINVAL : attr->exclude_idle || kinds ? EOPNOTSUPP : 0;
    if (!attr->branch_sample_type)
        return 0;
    if (!pmu->depth || (pmu->driver != DRIVER_INTEL && (attr->precise_ip || kinds & intel_only)))
        return EOPNOTSUPP;
    if (pmu->driver == DRIVER_BRS)
        return attr->config == 0xc4 && !attr->freq && attr->sample_period > 16 &&
                       kinds == PERF_SAMPLE_BRANCH_ANY
                   ? 0
                   : EINVAL;
    if (pmu->driver == DRIVER_LBR_V2)
        return kinds & (PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES) ? EOPNOTSUPP
                                                                                    : 0;
    return pmu->driver == DRIVER_ARM && (attr->exclude_host || !kinds) ? EOPNOTSUPP : 0;
}

static int refusal(const struct fake_machine *machine, const struct perf_event_attr *attr, int cpu)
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
    if ((attr->exclude_guest && machine->refuses_exclude_guest) ||
        (attr->precise_ip && machine->refuses_precision))
        return EINVAL;
    if (attr->precise_ip > machine->max_precise)
        return EOPNOTSUPP;
    const struct fake_pmu *pmu = pmu_for(machine, attr, cpu);
    return pmu ? refusal_by(pmu, attr) : ENOENT;
}

static void close_event(struct fake_event *event)
{
    if (event->ring.control)
        fake_ring_deinit(&event->ring);
    *event = (struct fake_event){0};
}

static int open_event(const struct perf_host *host, const struct perf_event_attr *attr,
                      struct perf_subject subject)
{
    struct fake_machine *machine = (struct fake_machine *)host;
    errno = refusal(machine, attr, subject.cpu);
    if (errno)
        return -1;
    struct fake_event *event = &(attr->mmap ? machine->mappings : machine->samples)[subject.cpu];
    close_event(event);
    event->attr = *attr;
    event->task = subject.task;
    event->is_self_test = !subject.task;
    event->is_enabled = subject.task > 0; // as if the command had been run
    event->fd = fake_ring_init(&event->ring, attr->branch_sample_type ? 2 << 20 : 256 << 10);
    return event->fd;
}

static void announce(const struct fake_machine *machine, struct fake_event *event, uint64_t flags)
{
    struct perf_event_mmap_page *control = event->ring.control;
    const uint64_t body[] = {control->aux_head, event->aux_written - control->aux_head, flags};
    if (body[1] || flags)
        require(fake_ring_record(&event->ring, machine->now, PERF_RECORD_AUX, body, sizeof body));
    control->aux_head = event->aux_written;
}

static uint8_t *put_packet(uint8_t *at, uint8_t header, uint64_t payload)
{
    *at++ = header;
    return mempcpy(at, &payload, 1U << (header >> 4 & 3));
}

bool fake_spe_write(struct fake_machine *machine, int cpu, const struct spe_record *record)
{
    const uint64_t non_secure = 1ULL << 63;
    uint8_t bytes[64], *end = put_packet(bytes, 0xb0, record->pc.v | non_secure);
    end = record->thread ? put_packet(end, 0x64, (uint64_t)record->thread) : end;
    end = put_packet(end, record->is_branch ? 0x4a : 0x48, 1);
    end = put_packet(end, 0x52,
                     (record->is_retired ? 2 : 0) | (record->is_not_taken ? 64 : 0) |
                         (record->is_mispredicted ? 128 : 0));
    end = record->target.v ? put_packet(end, 0xb1, record->target.v | non_secure) : end;
    if (record->previous_target.v)
        end = put_packet(end, 0xb4, record->previous_target.v | non_secure);
    if (record->ticks)
        end = put_packet(end, 0x71, record->ticks);
    else
        *end++ = 1;

    struct fake_event *event = &machine->samples[cpu];
    const struct perf_event_mmap_page *control = event->ring.control;
    if (event->is_enabled &&
        event->aux_written + (size_t)(end - bytes) - control->aux_tail > control->aux_size) {
        announce(machine, event, PERF_AUX_FLAG_TRUNCATED);
        event->is_enabled = false;
    }
    uint8_t *area = (uint8_t *)event->ring.control + control->aux_offset;
    for (const uint8_t *byte = bytes; event->is_enabled && byte < end; byte++)
        area[event->aux_written++ % control->aux_size] = *byte;
    return event->is_enabled;
}

void fake_machine_switch(struct fake_machine *machine, int cpu, pid_t next)
{
    struct fake_event *event = &machine->samples[cpu];
    if (event->attr.context_switch)
        require(fake_ring_switch(&event->ring, machine->now, next,
                                 machine->target.kind != TARGET_COMMAND));
    event->ring.running = next;
}

void fake_machine_sample(struct fake_machine *machine, int cpu, pid_t pid,
                         const struct sample_event *sample)
{
    struct fake_event *event = &machine->samples[cpu];
    const struct branch *newest = sample->branches;
    event->ring.running = pid;
    if (event->ring.control->aux_size)
        fake_spe_write(
            machine, cpu,
            &(struct spe_record){newest->from, newest->to, .is_branch = true, .is_retired = true});
    else
        fake_ring_sample(&event->ring, machine->now, pid, sample);
}

// Follows the code from `start`, newest first. Its one loop never ends.
static void walk(uint64_t start, struct branch *stack, size_t depth)
{
    AUTO(audit_deinit) struct audit audit;
    audit_init(&audit);
    run_addr at = {start}, back = {0};
    for (struct insn insn; depth;) {
        require(audit_decode(&audit, at, &insn));
        run_addr next = {at.v + insn.length}, to = insn.kind == INSN_RETURN ? back : next;
        if (insn_has_target(insn.kind) &&
            (insn.kind != INSN_CONDITIONAL_JUMP || insn.target.v < at.v))
            to.v = insn.target.v;
        back = insn.kind == INSN_CALL ? next : back;
        if (to.v != next.v)
            stack[--depth] = (struct branch){at, to, 0};
        at = to;
    }
}

static void spoil(enum fake_delivery delivery, struct branch stack[TEST_DEPTH])
{
    struct branch sound[TEST_DEPTH];
    memcpy(sound, stack, sizeof sound);
    for (size_t i = 0; i < TEST_DEPTH; i++) {
        if (delivery == DELIVERS_EMPTY_STACKS)
            stack[i] = (struct branch){0};
        else if (delivery == DELIVERS_REVERSED_STACKS)
            stack[i] = sound[TEST_DEPTH - 1 - i];
        else if (delivery == DELIVERS_OTHER_BRANCHES ||
                 (delivery == DELIVERS_STALE_ENTRIES && i >= TEST_DEPTH - 2))
            stack[i] = (struct branch){{0x1008}, {0x1000}, 0};
        else if (delivery == DELIVERS_TRUNCATED_ADDRESSES && i % 2)
            stack[i].from.v = (uint32_t)stack[i].from.v;
    }
}

static void sample_test_loop(struct fake_machine *machine, int cpu)
{
    struct fake_event *event = &machine->samples[cpu];
    size_t loop = machine->delivery == DELIVERS_FROZEN_STACKS ? 0 : event->stops % 2;
    struct branch stack[TEST_DEPTH];
    walk((uintptr_t)SELF_TEST_LOOPS[loop], stack, TEST_DEPTH);
    spoil(machine->delivery, stack);
    run_addr ip = {stack->to.v + (machine->delivery == DELIVERS_LATE_CHAINS ? 0x400 : 0)};
    const run_addr frames[] = {{(uint64_t)PERF_CONTEXT_USER}, ip};
    struct call_chain chain = {event->attr.sample_type & PERF_SAMPLE_CALLCHAIN,
                               .count = COUNT_OF(frames), .addresses = frames};
    for (int i = 0; i < 50 && machine->delivery != DELIVERS_NOTHING; i++)
        fake_machine_sample(
            machine, cpu, getpid(),
            &(struct sample_event){0, ip, true, TEST_DEPTH, .branches = stack, .chain = chain});
}

static void set_enabled(const struct perf_host *host, int fd, bool enabled)
{
    struct fake_machine *machine = (struct fake_machine *)host;
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
        struct fake_event *event = &machine->samples[cpu];
        if (!event->ring.control || event->fd != fd)
            continue;
        if (!enabled && event->is_self_test)
            sample_test_loop(machine, cpu);
        else if (!enabled && machine->sample_command)
            machine->sample_command(machine, cpu);
        if (!enabled) {
            announce(machine, event, 0);
            event->stops++;
            machine->now += machine->ns_to_restart;
        }
        event->is_enabled = enabled;
    }
}

static int current_cpu(__attribute__((unused)) const struct perf_host *host)
{
    return 0;
}

static bool freezes_lbr(const struct perf_host *host)
{
    return ((const struct fake_machine *)host)->freezes_lbr;
}

uint64_t fake_machine_ticks(const struct fake_machine *machine)
{
    return 987654321 + machine->now / FAKE_NS_PER_TICK;
}

static struct counter_reading read_counter(const struct perf_host *host)
{
    const struct fake_machine *machine = (const struct fake_machine *)host;
    return (struct counter_reading){fake_machine_ticks(machine), NS_PER_SECOND / FAKE_NS_PER_TICK,
                                    machine->now};
}

static void put(const char *directory, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name), *line = xasprintf("%s\n", text);
    write_text_file(path, line);
}

static void put_number(const char *directory, const char *name, long number)
{
    AUTO_FREE char *text = xasprintf("%ld", number);
    put(directory, name, text);
}

static void describe(const char *root, const struct fake_pmu *pmu, unsigned max_precise)
{
    static const struct {
        unsigned drivers;
        const char *name, *text;
    } files[] = {
        {1 << DRIVER_INTEL, "format/event", "config:0-7"},
        {1 << DRIVER_BRS | 1 << DRIVER_LBR_V2, "format/event", "config:0-7,32-35"},
        {(1 << DRIVER_ARM) - 1, "format/umask", "config:8-15"},
        {1 << DRIVER_INTEL, "format/ldlat", "config1:0-15"},
        {1 << DRIVER_INTEL, "events/cpu-cycles", "event=0x3c"},
        {1 << DRIVER_INTEL, "events/branch-misses", "event=0xc5"},
        {1 << DRIVER_ARM, "format/event", "config:0-15"},
        {1 << DRIVER_ARM, "events/cpu_cycles", "event=0x0011"},
        {1 << DRIVER_ARM, "events/br_retired", "event=0x0021"},
        {1 << DRIVER_ARM, "events/pc_write_retired", "event=0x000c"},
        {1 << DRIVER_SPE, "format/ts_enable", "config:0"},
        {1 << DRIVER_SPE, "format/jitter", "config:16"},
        {1 << DRIVER_SPE, "format/branch_filter", "config:32"},
        {1 << DRIVER_SPE, "caps/min_interval", "1024"},
    };
    AUTO_FREE char *path = xasprintf("%s/sys/bus/event_source/devices/%s", root, pmu->name);
    put_number(path, "type", pmu->type);
    if (pmu->driver < DRIVER_ARM)
        put_number(path, "caps/max_precise", max_precise);
    if (pmu->depth)
        put_number(path, "caps/branches", pmu->depth);
    if (pmu->cpus)
        put(path, pmu->driver == DRIVER_SPE ? "cpumask" : "cpus", pmu->cpus);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i].drivers >> pmu->driver & 1)
            put(path, files[i].name, files[i].text);
    }
}

void fake_machine_boot(struct fake_machine *machine)
{
    static int made;
    fake_machine_deinit(machine);
    char *root = scratch_path("machine-%d", made++);
    machine->host =
        (struct perf_host){root, open_event, set_enabled, current_cpu, freezes_lbr, read_counter};
    machine->paranoia = machine->paranoia ?: 2;
    machine->now = NS_PER_SECOND;
    put(root, "proc/cpuinfo", machine->cpuinfo);
    put_number(root, "proc/sys/kernel/perf_event_paranoid", machine->paranoia);
    put(root, "sys/devices/system/cpu/online", "0-1");
    put(root, "sys/devices/system/cpu/present", "0-1");
    put(root, "sys/bus/event_source/devices/uncore_imc/cpumask", "0");
    for (size_t i = 0; i < COUNT_OF(machine->pmus) && machine->pmus[i].name; i++)
        describe(root, &machine->pmus[i], machine->max_precise);
    machine->command.pid = getpid();
    machine->target = (struct target){.named = {&machine->command, 1}};
}

void fake_machine_deinit(struct fake_machine *machine)
{
    for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
        close_event(&machine->samples[cpu]);
        close_event(&machine->mappings[cpu]);
    }
    free((char *)TAKE(machine->host.root));
}

struct error *fake_machine_open(struct fake_machine *machine, struct source_options options,
                                struct source **source)
{
    fake_machine_boot(machine);
    options.host = &machine->host;
    options.tracker = TRACKER_PERF;
    return source_open(&options, &machine->target, source);
}
