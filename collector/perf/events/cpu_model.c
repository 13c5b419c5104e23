#include "collector/perf/events/cpu_model.h"

#include "base/file.h"
#include "base/memory.h"

#include <string.h>

struct cpu_model cpu_model_read(const struct perf_host *host)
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
                cpu.lbr_v2 |= strcmp(flag, "amd_lbr_v2") == 0;
            }
        }
    }
    return cpu;
}

char *cpu_model_identity(const struct perf_host *host)
{
    struct cpu_model cpu = cpu_model_read(host);
    if (cpu.intel || cpu.amd)
        return xasprintf("%s,%ld,%ld", cpu.intel ? "GenuineIntel" : "AuthenticAMD", cpu.family,
                         cpu.model);
    return file_read_text("%s/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", host->root)
               ?: xstrdup("unknown");
}

// From the event lists in Linux's tools/perf/pmu-events. Each model is one byte of a string.
static const struct {
    const char *pmu;
    uint16_t code;
    const char *models;
} INTEL[] = {
    {"cpu", 0x20c4,
     "\x2a\x2d\x3a\x3e\x3c\x3f\x45\x46\x3d\x47\x4f\x56"}, // Sandy Bridge to Broadwell
    {"cpu", 0x20c4, "\x4e\x5e\x55\x8e\x9e\xa5\xa6"},      // Skylake to Comet Lake
    {"cpu", 0x20c4, "\x6a\x6c\x7d\x7e\xa7\x8c\x8d"},      // Ice, Rocket and Tiger Lake
    {"cpu", 0x20c4, "\x8f\xcf\xad\xae"},                  // Sapphire to Granite Rapids
    {"cpu", 0x20c4, "\x97\x9a\xb7\xba\xbf"},              // Alder and Raptor Lake, large cores only
    {"cpu", 0xc0c4, "\xbe"},                              // Alder Lake-N
    {"cpu", 0x80c4, "\x37\x4a\x4c\x4d\x5a\x5c\x5f\x7a"},  // Silvermont to Goldmont Plus
    {"cpu_core", 0x20c4, "\x97\x9a\xb7\xba\xbf\xaa\xac\xbd"}, // Alder to Lunar Lake
    {"cpu_atom", 0xc0c4, "\x97\x9a\xb7\xba\xbf\xbd"},         // the same, but for Meteor Lake
    {"cpu_core", 0xfbc4, "\xcc"},                             // Panther Lake
    {"cpu_atom", 0xfbc4, "\xcc"},
};

uint64_t cpu_model_taken_branches(struct cpu_model cpu, const char *pmu)
{
    if (cpu.amd) // Zen 1 to 5
        return cpu.family >= 0x17 && cpu.family <= 0x1a ? 0xc4 : 0;
    bool may_be_listed = cpu.intel && cpu.family == 6 && cpu.model > 0 && cpu.model <= UINT8_MAX;
    for (size_t i = 0; may_be_listed && i < COUNT_OF(INTEL); i++) {
        if (strcmp(pmu, INTEL[i].pmu) == 0 && strchr(INTEL[i].models, (int)cpu.model))
            return INTEL[i].code;
    }
    return 0;
}
