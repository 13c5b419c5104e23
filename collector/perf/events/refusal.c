#include "collector/perf/events/refusal.h"

#include "collector/perf/events/pmu.h"
#include "collector/process/rights.h"

#include <errno.h>

static struct error *explain_denial(const struct perf_host *host,
                                    const struct perf_event_attr *attr, struct perf_subject subject,
                                    int code)
{
    long paranoia = perf_host_paranoia(host);
    bool cpu_wide = subject.is_cgroup || subject.task < 0;
    int allowed = cpu_wide ? 0 : attr->exclude_kernel ? 2 : 1;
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
