#include "collector/perf/events/pmu.h"

#include "base/file.h"
#include "base/text.h"
#include "collector/perf/events/cpu_model.h"
#include "collector/process/rights.h"

#include <errno.h>

// Each gives some 4,000 samples a second on typical code, and 10 times as many of SPE's single
// branches. They are prime, so as not to keep step with a loop; SPE adds its own jitter.
enum {
    PERIOD_OF_TAKEN_BRANCHES = 100003,
    PERIOD_OF_ALL_BRANCHES = 160001,
    PERIOD_OF_SPE = 16384, // operations of any kind
};

#define SPE_TERMS "branch_filter,ts_enable,jitter"

static const struct {
    const char *name;
    uint64_t period, generic_config;
} USUAL[] = {
    [PMU_TAKEN_BRANCHES] = {"branches", PERIOD_OF_ALL_BRANCHES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    [PMU_SPE_BRANCHES] = {"operations", PERIOD_OF_SPE, 0},
    [PMU_CYCLES] = {"cycles", 0, PERF_COUNT_HW_CPU_CYCLES},
    [PMU_CPU_CLOCK] = {"cpu-clock", 0, PERF_COUNT_SW_CPU_CLOCK},
};

// The part of "a/x/,b/y/" that is for this PMU, or all of a text that names none. NULL if none is.
static char *part_for(const char *named, const char *pmu)
{
    if (!strchr(named, '/'))
        return xstrdup(named);
    for (const char *at = named, *open; (open = strchr(at, '/')); at += strspn(at, "/,")) {
        size_t length = strcspn(open + 1, "/");
        if ((size_t)(open - at) == strlen(pmu) && text_starts_with(at, pmu))
            return xstrndup(open + 1, length);
        at = open + 1 + length;
    }
    return NULL;
}

static struct error *encode_named(const struct pmu *pmu, const char *named, struct event_code *code)
{
    AUTO_FREE char *part = part_for(named, pmu->name);
    if (!part)
        return error_new("-e names no event for %s; add %s/EVENT/", pmu->name, pmu->name);
    // PMUs list these two under longer names only, x86's or Arm's.
    static const char *const aliases[][2] = {{"cycles", "cpu-cycles"},
                                             {"cycles", "cpu_cycles"},
                                             {"branches", "branch-instructions"},
                                             {"branches", "br_retired"}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(part, aliases[i][0]) != 0)
            continue;
        AUTO_ERROR struct error *unlisted = pmu_encode(pmu, aliases[i][1], code);
        if (!unlisted)
            return NULL;
    }
    return error_prefix(pmu_encode(pmu, part, code), "-e: ");
}

static bool encode_taken_branches(const struct pmu *pmu, struct cpu_model model,
                                  struct event_code *code)
{
    *code = (struct event_code){{cpu_model_taken_branches(model, pmu->name)}};
    if (code->words[0])
        return true;
    // Arm's name for retired taken branches.
    AUTO_ERROR struct error *error = pmu_encode(pmu, "pc_write_retired", code);
    return !error;
}

struct planner {
    enum pmu_event event;
    const char *named;
    struct cpu_model model;
    pmu_list pmus; // of the kind that the event needs
    bool counts_taken;
};

static void planner_deinit(struct planner *planner)
{
    pmu_list_free(&planner->pmus);
}

static struct error *plan_event(const struct planner *planner, const struct pmu *pmu,
                                struct cpu_event *planned)
{
    planned->type = pmu ? pmu->type : PERF_TYPE_HARDWARE;
    if (pmu && planner->named)
        return encode_named(pmu, planner->named, &planned->code);
    if (pmu && planner->event == PMU_SPE_BRANCHES)
        return pmu_encode(pmu, SPE_TERMS, &planned->code);
    if (pmu && planner->counts_taken && encode_taken_branches(pmu, planner->model, &planned->code))
        return NULL;
    planned->type = planner->event == PMU_CPU_CLOCK ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
    planned->code.words[0] = USUAL[planner->event].generic_config;
    // Without its PMU's number, Intel's driver tries a generic event on the first kind of core
    // only.
    if (pmu && planner->pmus.count > 1 && planner->model.intel)
        planned->code.words[0] |= (uint64_t)pmu->type << 32;
    return NULL;
}

static void read_machine(struct planner *planner, const struct perf_host *host)
{
    AUTO(pmu_list_free) pmu_list all = {0};
    pmu_list_read(host, &all);
    planner->model = cpu_model_read(host);
    vector_each (pmu, &all) {
        if (pmu->is_spe == (planner->event == PMU_SPE_BRANCHES)) {
            vector_push(&planner->pmus, *pmu);
            *pmu = (struct pmu){0};
        }
    }
    // All kinds of core must count the same thing, or their samples would weigh differently.
    planner->counts_taken = planner->event == PMU_TAKEN_BRANCHES && planner->pmus.count;
    vector_each (pmu, &planner->pmus)
        planner->counts_taken &=
            encode_taken_branches(pmu, planner->model, &(struct event_code){0});
}

static void name_plan(struct event_plan *plan, const struct planner *planner)
{
    *plan = (struct event_plan){USUAL[planner->event].name, .period = USUAL[planner->event].period};
    if (planner->counts_taken)
        *plan = (struct event_plan){"taken-branches", .period = PERIOD_OF_TAKEN_BRANCHES};
    // The rate of a user's event is unknown, so it is sampled by frequency where that is possible.
    if (planner->named)
        plan->name = planner->named;
    if (planner->named && planner->event != PMU_SPE_BRANCHES && !planner->model.brs)
        plan->period = 0;
    vector_each (pmu, &planner->pmus) {
        uint64_t least = (uint64_t)file_read_number(0, "%s/caps/min_interval", pmu->path);
        plan->period = plan->period && least > plan->period ? least : plan->period;
        unsigned precision = (unsigned)file_read_number(0, "%s/caps/max_precise", pmu->path);
        if (pmu == planner->pmus.items || precision < plan->precision)
            plan->precision = precision;
    }
}

struct error *event_plan_init(struct event_plan *plan, const struct perf_host *host,
                              enum pmu_event event, const char *named)
{
    AUTO(planner_deinit) struct planner planner = {event, .named = named};
    if (event != PMU_CPU_CLOCK)
        read_machine(&planner, host);
    name_plan(plan, &planner);
    if (!planner.pmus.count && event == PMU_SPE_BRANCHES) {
        struct error *error = error_new(
            "sysfs lists no arm_spe (on Arm, try modprobe arm_spe_pmu, and boot with kpti=off)");
        error->code = ENODEV;
        return error;
    }
    if (!planner.pmus.count && named)
        return error_new("-e needs a PMU, and this machine has none");

    AUTO_VECTOR cpu_list present = {0};
    AUTO_VECTOR cpu_list online = {0};
    cpu_list_read(host, "present", &present);
    cpu_list_read(host, "online", &online);
    vector_each (cpu, &present) {
        struct cpu_event planned = {*cpu, .online = cpu_list_holds(&online, *cpu)};
        const struct pmu *own = NULL;
        vector_each (pmu, &planner.pmus) {
            if (!own && (pmu->on_all_cpus || cpu_list_holds(&pmu->cpus, *cpu)))
                own = pmu;
        }
        // Where there are several kinds of core, sysfs does not say which an offline one is.
        if (planner.pmus.count && !own && !planned.online)
            continue;
        if (planner.pmus.count && !own)
            return error_new("CPU %d lacks that hardware, and what ran there would be missing; "
                             "take the CPU offline",
                             *cpu);
        TRY(plan_event(&planner, own, &planned));
        vector_push(&plan->cpus, planned);
    }
    return NULL;
}

void event_plan_deinit(struct event_plan *plan)
{
    vector_free(&plan->cpus);
}

struct pmu_facts pmu_facts_read(const struct perf_host *host)
{
    AUTO(pmu_list_free) pmu_list pmus = {0};
    pmu_list_read(host, &pmus);
    struct cpu_model model = cpu_model_read(host);
    struct pmu_facts facts = {.in_virtual_machine = model.hypervisor,
                              .needs_fixed_period = model.brs,
                              .records_its_handler = model.lbr_v2 && !host->freezes_lbr(host)};
    vector_each (pmu, &pmus) {
        facts.has_spe |= pmu->is_spe;
        facts.present |= !pmu->is_spe;
        facts.some_cores_lack_branches |= !pmu->is_spe && !pmu->branch_depth;
        if (pmu->branch_depth > facts.branch_depth)
            facts.branch_depth = pmu->branch_depth;
    }
    facts.some_cores_lack_branches &= facts.branch_depth > 0;
    return facts;
}

static struct error *explain_denial(const struct perf_host *host,
                                    const struct perf_event_attr *attr, struct perf_subject subject,
                                    int code)
{
    long paranoia = perf_host_paranoia(host);
    bool cpu_wide = subject.is_cgroup || subject.task < 0;
    int allowed = attr->exclude_kernel ? 2 : 1;
    if (cpu_wide)
        allowed = 0;
    if (code == EACCES && paranoia > allowed)
        return error_new("kernel.perf_event_paranoid is %ld and must be %d or less "
                         "(sudo sysctl kernel.perf_event_paranoid=%d, or run as root)",
                         paranoia, allowed, allowed);
    if (code == EACCES && !cpu_wide && subject.task && !attr->enable_on_exec)
        return error_new("process %d is another user's, or not dumpable (run as root)",
                         subject.task);
    if (rights_under_seccomp())
        return error_new("a seccomp filter denies perf_event_open (use --cap-add PERFMON in "
                         "Docker, or SYS_ADMIN in Podman)");
    if (code == ENOSYS)
        return error_new("this kernel has no perf events");
    return error_errno(code, "a security policy denies perf_event_open");
}

static struct error *explain(const struct perf_host *host, const struct perf_event_attr *attr,
                             struct perf_subject subject, int code)
{
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return explain_denial(host, attr, subject, code);
    if (code == EMFILE)
        return error_new("out of file descriptors (raise ulimit -n)");
    if (code == EBUSY)
        return error_new("another profiler or tracer holds the hardware (end it first)");
    struct pmu_facts pmu = pmu_facts_read(host);
    const char *machine = pmu.in_virtual_machine ? "virtual machine" : "machine";
    bool branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    if (attr->type != PERF_TYPE_SOFTWARE && !pmu.present && !pmu.has_spe)
        return error_new("this %s has no PMU", machine);
    if (branches && code == EINVAL && pmu.needs_fixed_period)
        return error_new(
            "AMD BRS needs its own event, and a fixed period above 16 (use -c, not -F)");
    if (branches && pmu.some_cores_lack_branches)
        return error_new("only some kinds of its cores record branches (take the others offline)");
    if (branches && !pmu.branch_depth)
        return error_new("this %s's PMU does not record branches", machine);
    if (subject.is_cgroup && (code == EBADF || code == ENOENT))
        return error_new(
            "the perf_event controller does not cover that cgroup (under v1, name one in its "
            "hierarchy; under v2, enable any controller in the root's cgroup.subtree_control)");
    return error_errno(code, "perf_event_open refused the event");
}

struct error *perf_explain_refusal(const struct perf_host *host, const struct perf_event_attr *attr,
                                   struct perf_subject subject, int code)
{
    struct error *error = explain(host, attr, subject, code);
    error->code = code;
    return error;
}
