#include "collector/perf/pmu.h"

#include "base/file.h"

#include <dirent.h>
#include <stdio.h>

struct core_pmu {
    char name[256];
    uint32_t type;
    long branch_depth;
    bool on_all_cpus;
    cpu_list cpus; // if not
};

typedef VECTOR(struct core_pmu) pmu_list;

struct cpu_model {
    bool intel, amd, hypervisor, brs;
    long family, model;
};

// A core PMU is the one called "cpu", or one that lists its "cpus"; others have a "cpumask".
static void read_core_pmus(const struct perf_host *host, pmu_list *pmus)
{
    AUTO_FREE char *devices = xasprintf("%s/sys/bus/event_source/devices", host->root);
    DIR *directory = opendir(devices);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        AUTO_FREE char *cpus = file_read_text("%s/%s/cpus", devices, entry->d_name);
        if (!cpus && strcmp(entry->d_name, "cpu") != 0)
            continue;
        struct core_pmu pmu = {.on_all_cpus = !cpus};
        cpu_list_parse(cpus ?: "", &pmu.cpus);
        snprintf(pmu.name, sizeof pmu.name, "%s", entry->d_name);
        pmu.type = (uint32_t)file_read_number(PERF_TYPE_RAW, "%s/%s/type", devices, pmu.name);
        pmu.branch_depth = file_read_number(0, "%s/%s/caps/branches", devices, pmu.name);
        vector_push(pmus, pmu);
    }
    closedir(directory);
}

static void pmu_list_free(pmu_list *pmus)
{
    vector_each (pmu, pmus)
        vector_free(&pmu->cpus);
    vector_free(pmus);
}

static struct cpu_model read_cpu_model(const struct perf_host *host)
{
    struct cpu_model cpu = {0};
    AUTO_FREE char *text = file_read_text("%s/proc/cpuinfo", host->root);
    // The first processor's block ends at an empty line.
    for (char *rest = text, *value; (value = strsep(&rest, "\n")) && *value;) {
        const char *key = strsep(&value, "\t:");
        if (!value)
            continue;
        value += strspn(value, "\t: ");
        if (strcmp(key, "vendor_id") == 0) {
            cpu.intel = strcmp(value, "GenuineIntel") == 0;
            cpu.amd = strcmp(value, "AuthenticAMD") == 0;
        } else if (strcmp(key, "cpu family") == 0) {
            cpu.family = strtol(value, NULL, 10);
        } else if (strcmp(key, "model") == 0) {
            cpu.model = strtol(value, NULL, 10);
        } else if (strcmp(key, "flags") == 0) {
            for (const char *flag; (flag = strsep(&value, " "));) {
                cpu.hypervisor |= strcmp(flag, "hypervisor") == 0;
                cpu.brs |= strcmp(flag, "brs") == 0;
            }
        }
    }
    return cpu;
}

// The raw code for retired taken branches, or 0 where we are not sure of it: a wrong code opens
// without complaint and skews the profile.
static uint64_t taken_branch_code(struct cpu_model cpu, const char *pmu)
{
    static const struct {
        const char *pmu;
        uint16_t code;
        const char *models;
    } intel[] = {
        // Sandy Bridge to Granite Rapids, and Alder and Raptor Lake parts with one kind of core.
        {"cpu", 0x20c4,
         "\x2a\x2d\x3a\x3e\x3c\x3f\x45\x46\x3d\x47\x4f\x56\x4e\x5e\x55\x8e\x9e\xa5\xa6\x6a\x6c\x7d"
         "\x7e\xa7\x8c\x8d\x8f\xcf\xad\xae\x97\x9a\xb7\xba\xbf"},
        {"cpu", 0xc0c4, "\xbe"},                                  // Alder Lake-N
        {"cpu", 0x80c4, "\x37\x4d\x4c\x5c\x5f\x7a"},              // Silvermont to Goldmont Plus
        {"cpu_core", 0x20c4, "\x97\x9a\xb7\xba\xbf\xaa\xac\xbd"}, // Alder to Lunar Lake
        {"cpu_atom", 0xc0c4, "\x97\x9a\xb7\xba\xbf\xbd"},
    };
    if (cpu.amd)
        return cpu.family >= 0x17 && cpu.family <= 0x1a ? 0xc4 : 0;
    for (size_t i = 0; cpu.intel && cpu.family == 6 && cpu.model && i < COUNT_OF(intel); i++) {
        if (strcmp(pmu, intel[i].pmu) == 0 && strchr(intel[i].models, (int)cpu.model))
            return intel[i].code;
    }
    return 0;
}

static struct cpu_event event_on(int cpu, const pmu_list *pmus, struct cpu_model model,
                                 enum pmu_event event, bool by_code)
{
    if (event == PMU_CPU_CLOCK)
        return (struct cpu_event){cpu, true, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
    uint64_t config =
        event == PMU_CYCLES ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    vector_each (pmu, pmus) {
        if (!pmu->on_all_cpus && !cpu_list_holds(&pmu->cpus, cpu))
            continue;
        if (by_code)
            return (struct cpu_event){cpu, true, pmu->type, taken_branch_code(model, pmu->name)};
        // Without its PMU's number, a generic event is tried on the first kind of core only.
        if (pmus->count > 1 && model.intel)
            config |= (uint64_t)pmu->type << 32;
        break;
    }
    return (struct cpu_event){cpu, true, PERF_TYPE_HARDWARE, config};
}

void event_plan_init(struct event_plan *plan, const struct perf_host *host, enum pmu_event event)
{
    static const char *const names[] = {
        [PMU_TAKEN_BRANCHES] = "branches", [PMU_CYCLES] = "cycles", [PMU_CPU_CLOCK] = "cpu-clock"};
    AUTO(pmu_list_free) pmu_list pmus = {0};
    struct cpu_model model = {0};
    if (event != PMU_CPU_CLOCK) {
        read_core_pmus(host, &pmus);
        model = read_cpu_model(host);
    }
    // All kinds of core must count the same thing, or their samples would weigh differently.
    bool by_code = event == PMU_TAKEN_BRANCHES && pmus.count;
    vector_each (pmu, &pmus)
        by_code = by_code && taken_branch_code(model, pmu->name);
    *plan = (struct event_plan){.name = by_code ? "taken-branches" : names[event]};

    AUTO_VECTOR cpu_list present = {0};
    AUTO_VECTOR cpu_list online = {0};
    cpu_list_read(host, "present", &present);
    cpu_list_read(host, "online", &online);
    vector_each (cpu, &present) {
        struct cpu_event planned = event_on(*cpu, &pmus, model, event, by_code);
        planned.online = cpu_list_holds(&online, *cpu);
        // Where there are several kinds of core, sysfs does not say which an offline one is.
        if (planned.online || pmus.count < 2)
            vector_push(&plan->cpus, planned);
    }
}

void event_plan_deinit(struct event_plan *plan)
{
    vector_free(&plan->cpus);
}

struct pmu_facts pmu_facts_read(const struct perf_host *host)
{
    AUTO(pmu_list_free) pmu_list pmus = {0};
    read_core_pmus(host, &pmus);
    struct cpu_model model = read_cpu_model(host);
    struct pmu_facts facts = {.present = pmus.count,
                              .in_virtual_machine = model.hypervisor,
                              .needs_fixed_period = model.brs};
    vector_each (pmu, &pmus) {
        if (pmu->branch_depth > facts.branch_depth)
            facts.branch_depth = pmu->branch_depth;
    }
    return facts;
}
