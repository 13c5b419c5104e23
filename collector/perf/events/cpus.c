#include "collector/perf/events/cpus.h"

#include "base/file.h"

#include <sys/stat.h>

enum {
    CPU_LIMIT = 1 << 16
};

void cpu_list_parse(const char *text, cpu_list *cpus)
{
    for (char *end;; text = end + (*end == ',')) {
        long first = strtol(text, &end, 10), last = first;
        if (end == text)
            return;
        if (*end == '-')
            last = strtol(end + 1, &end, 10);
        for (long cpu = first; cpu >= 0 && cpu <= last && cpu < CPU_LIMIT; cpu++)
            vector_push(cpus, (int)cpu);
    }
}

void cpu_list_read(const struct perf_host *host, const char *state, cpu_list *cpus)
{
    AUTO_FREE char *text = file_read_text("%s/sys/devices/system/cpu/%s", host->root, state);
    if (!text)
        text = xasprintf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    cpu_list_parse(text, cpus);
}

bool cpu_list_holds(const cpu_list *cpus, int cpu)
{
    vector_each (item, cpus) {
        if (*item == cpu)
            return true;
    }
    return false;
}

uint64_t cpu_epoch(const struct perf_host *host, int cpu)
{
    // The kernel makes this directory anew each time.
    AUTO_FREE char *path = xasprintf("%s/sys/devices/system/cpu/cpu%d/topology", host->root, cpu);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}
