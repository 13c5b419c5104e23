#include "collector/perf/events/sysfs.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

#include <dirent.h>

// A core PMU is the one called "cpu", or one that lists its "cpus"; others have a "cpumask".
static void add_pmu(const char *devices, const char *name, pmu_list *pmus)
{
    bool is_spe = text_starts_with(name, "arm_spe");
    AUTO_FREE char *cpus = file_read_text("%s/%s/%s", devices, name, is_spe ? "cpumask" : "cpus");
    if (!cpus && strcmp(name, "cpu") != 0)
        return;
    struct pmu pmu = {xstrdup(name), xasprintf("%s/%s", devices, name), .is_spe = is_spe,
                      .on_all_cpus = !cpus};
    cpu_list_parse(cpus ?: "", &pmu.cpus);
    pmu.type = (uint32_t)file_read_number(PERF_TYPE_RAW, "%s/type", pmu.path);
    pmu.branch_depth = file_read_number(0, "%s/caps/branches", pmu.path);
    vector_push(pmus, pmu);
}

void pmu_list_read(const struct perf_host *host, pmu_list *pmus)
{
    AUTO_FREE char *devices = xasprintf("%s/sys/bus/event_source/devices", host->root);
    AUTO_FREE struct dirent **entries = NULL;
    for (int i = 0, count = scandir(devices, &entries, NULL, alphasort); i < count;
         free(entries[i++]))
        add_pmu(devices, entries[i]->d_name, pmus);
}

void pmu_list_free(pmu_list *pmus)
{
    vector_each (pmu, pmus) {
        free(pmu->name);
        free(pmu->path);
        vector_free(&pmu->cpus);
    }
    vector_free(pmus);
}

// A format such as "config:0-7,32-35" says which bits a term's value goes to, lowest first.
static struct error *apply_term(const struct pmu *pmu, char *term, struct event_code *code)
{
    const char *name = strsep(&term, "=");
    uint64_t value = 1;
    if (term && !line_number(&term, strncasecmp(term, "0x", 2) == 0 ? 16 : 10, &value))
        return error_new("%s needs a number", name);
    AUTO_FREE char *format =
        strchr(name, '/') ? NULL : file_read_text("%s/format/%s", pmu->path, name);
    const char *bits = format ? strchr(format, ':') : NULL;
    unsigned word = bits && bits > format && bits[-1] != 'g' ? (unsigned)(bits[-1] - '0') : 0;
    if (!bits || word >= COUNT_OF(code->words))
        return error_new(
            "%s has no event or term '%s'; see %s/events, or give a code such as r20c4", pmu->name,
            name, pmu->path);
    AUTO_VECTOR cpu_list places = {0};
    cpu_list_parse(bits + 1, &places);
    vector_each (place, &places) {
        code->words[word] |= (value & 1) << (*place & 63);
        value >>= 1;
    }
    return value ? error_new("the value of %s is too large for %s", name, pmu->name) : NULL;
}

struct error *pmu_encode(const struct pmu *pmu, const char *event, struct event_code *code)
{
    *code = (struct event_code){0};
    char *listed = strchr(event, '/') ? NULL : file_read_text("%s/events/%s", pmu->path, event);
    AUTO_FREE char *terms = listed ?: xstrdup(event);
    char *digits = terms + 1;
    uint64_t raw;
    if (*terms == 'r' && line_number(&digits, 16, &raw) && !*digits) {
        code->words[0] = raw;
        return NULL;
    }
    for (char *rest = terms, *term; (term = strsep(&rest, ","));)
        TRY(apply_term(pmu, term, code));
    return NULL;
}
