#include "tools/record/check.h"

#include "bpf/support.h"
#include "collector/perf/pmu.h"
#include "collector/rights.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define ROW "%-15s"

static void print_pmu(void)
{
    struct pmu_facts pmu = pmu_facts_read(&PERF_THIS_HOST);
    printf(ROW "%s%s\n", "PMU", pmu.present ? "yes" : "none",
           pmu.in_virtual_machine ? " (virtual machine)" : "");
    if (pmu.branch_depth)
        printf(ROW "%ld\n", "branch depth", pmu.branch_depth);
    else
        printf(
            ROW "none%s\n", "branch depth",
            pmu.in_virtual_machine
                ? "; the host must pass its LBR through (qemu -cpu host,pmu=on), or use bare metal"
                : "");
}

static void print_rights(void)
{
    long paranoia = perf_host_paranoia(&PERF_THIS_HOST);
    bool admin = rights_has_capability(CAP_SYS_ADMIN);
    // Debian's level 3 yields to CAP_SYS_ADMIN alone.
    bool privileged = admin || (paranoia <= 2 && rights_has_capability(CAP_PERFMON));
    const char *verdict = "your own programs, in user space, which is enough";
    if (privileged)
        verdict = "overridden by your capabilities";
    else if (paranoia > 2)
        verdict = "no perf events; unlock with: sudo sysctl kernel.perf_event_paranoid=2";
    printf(ROW "perf_event_paranoid=%ld: %s%s\n", "rights", paranoia, verdict,
           rights_under_seccomp() ? "; a seccomp filter is in force" : "");
}

static void print_bpf(void)
{
    bool allowed = rights_has_capability(CAP_SYS_ADMIN) ||
                   (rights_has_capability(CAP_BPF) && rights_has_capability(CAP_PERFMON));
    printf(ROW "%s, %s (recording does not need it)\n", "BPF",
           bpf_support_has_kernel_types() ? "kernel types readable"
                                          : "no usable kernel types (BTF)",
           allowed ? "allowed" : "needs CAP_BPF and CAP_PERFMON");
}

static void print_ptrace(pid_t child)
{
    if (ptrace(PTRACE_SEIZE, child, 0, 0) == 0) {
        printf(ROW "allowed\n", "ptrace");
        return;
    }
    int code = errno;
    long scope = rights_ptrace_scope();
    if (scope == 2)
        printf(ROW "denied by Yama; unlock with: sudo sysctl kernel.yama.ptrace_scope=1\n",
               "ptrace");
    else
        printf(ROW "denied%s: %s\n", "ptrace", scope > 2 ? " by Yama until the next boot" : "",
               strerror(code));
}

static bool print_source(const char *label, struct source_options options, pid_t child)
{
    AUTO(source_cleanup) struct source *source = NULL;
    AUTO_ERROR struct error *error = source_open(&options, child, &source);
    if (error)
        printf(ROW "%s\n", label, error->message);
    else
        printf(ROW "%s: %s, %s\n", label, source_kind_name(source->kind),
               source_kind_description(source->kind), source->event);
    return !error;
}

bool check_machine(const struct source_options *options)
{
    pid_t child = fork();
    if (child < 0) {
        printf("cannot fork: %s\n", strerror(errno));
        return false;
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    print_pmu();
    print_rights();
    print_bpf();
    for (enum source_kind kind = SOURCE_AUTO + 1; kind <= SOURCE_IP; kind++) {
        struct source_options one = *options;
        one.kind = kind;
        print_source("source", one, child);
    }
    bool works = print_source("would choose", *options, child);
    print_ptrace(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return works;
}
