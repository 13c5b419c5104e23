#include "tools/record/check.h"

#include "collector/kernel/listing.h"
#include "collector/perf/pmu.h"
#include "collector/rights.h"
#include "collector/tracking/bpf_feed.h"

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
    const char *verdict = paranoia <= 0   ? "all targets, and the kernel"
                          : paranoia == 1 ? "your own programs and the kernel code that they run"
                                          : "your own programs, in user space, which is enough";
    if (privileged)
        verdict = "overridden by your capabilities";
    else if (paranoia > 2)
        verdict = "no perf events; unlock with: sudo sysctl kernel.perf_event_paranoid=2";
    printf(ROW "perf_event_paranoid=%ld: %s%s\n", "rights", paranoia, verdict,
           rights_under_seccomp() ? "; a seccomp filter is in force" : "");
}

static void print_outcome(const char *label, struct error *error, const char *success)
{
    printf(ROW "%s\n", label, error ? error->message : success);
    error_free(error);
}

static void print_bpf(const struct target *target)
{
    struct bpf_feed *feed = NULL;
    print_outcome("BPF",
                  error_append(bpf_feed_open(target, &feed), "; perf's records serve instead"),
                  "the mapping tracker loads");
    if (feed)
        bpf_feed_close(feed);
}

static void print_kernel(void)
{
    AUTO(kallsyms_deinit) struct kallsyms kallsyms;
    print_outcome("kernel", kallsyms_read(&kallsyms, ""), "its addresses are readable");
}

static void print_ptrace(pid_t child)
{
    bool allowed = ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    print_outcome("ptrace", allowed ? NULL : rights_explain_no_ptrace(errno), "allowed");
}

static bool print_source(const char *label, struct source_options options,
                         const struct target *target)
{
    AUTO(source_cleanup) struct source *source = NULL;
    AUTO_ERROR struct error *error = source_open(&options, target, &source);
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
    AUTO(target_deinit) struct target target = {0};
    target_init_command(&target, child);
    print_bpf(&target);
    print_kernel();
    for (enum source_kind kind = SOURCE_AUTO + 1; kind <= SOURCE_IP; kind++) {
        struct source_options one = *options;
        one.kind = kind;
        one.tracker = TRACKER_PERF; // the other has had its row
        print_source("source", one, &target);
    }
    bool works = print_source("would choose", *options, &target);
    print_ptrace(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return works;
}
