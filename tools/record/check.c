#include "tools/record/check.h"

#include "aggregator/formats/json.h"
#include "aggregator/resolve/verdict/impossible.h"
#include "base/file.h"
#include "collector/perf/events/cpu_model.h"
#include "collector/perf/kernel/listing.h"
#include "collector/perf/self_test.h"
#include "collector/perf/tracking/bpf_feed.h"
#include "collector/process/rights.h"
#include "collector/sources.h"
#include "collector/trial/trial.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>

// Each fact is a row of the text, and a field of the JSON.
struct check {
    json_t *json;
    bool as_json, is_deep;
};

enum {
    TRIAL_ROUNDS = 5,
    TRIAL_ROUND_NS = 400 * 1000 * 1000,
};

static PRINTF_LIKE(3) void print_row(const struct check *check, const char *label,
                                     const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    if (!check->as_json)
        printf("%-15s%s\n", label, text);
}

static json_t *describe_pmus(void)
{
    AUTO(pmu_list_free) pmu_list pmus = {0};
    pmu_list_read(&PERF_THIS_HOST, &pmus);
    json_t *list = json_array();
    vector_each (pmu, &pmus) {
        AUTO_FREE char *cpus = file_read_text("%s/%s", pmu->path, pmu->is_spe ? "cpumask" : "cpus");
        json_array_append_new(list, json_pack("{so si so si}", "name", json_text(pmu->name), "type",
                                              (int)pmu->type, "cpus", json_text(cpus),
                                              "branch_depth", (int)pmu->branch_depth));
    }
    return list;
}

static void check_hardware(const struct check *check)
{
    struct utsname system = {0};
    uname(&system);
    struct cpu_model cpu = cpu_model_read(&PERF_THIS_HOST);
    const char *vendor = NULL;
    if (cpu.intel)
        vendor = "Intel";
    else if (cpu.amd)
        vendor = "AMD";
    AUTO_FREE char *midr =
        file_read_text("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    json_object_update_new(
        check->json,
        json_pack("{si ss so so si sb s{s:s? si si so} so}", "version", 1, "p2b", P2B_VERSION,
                  "linux", json_text(system.release), "architecture", json_text(system.machine),
                  "page_size", getpagesize(), "virtual_machine", cpu.hypervisor, "cpu", "vendor",
                  vendor, "family", (int)cpu.family, "model", (int)cpu.model, "midr",
                  json_text(midr), "pmus", describe_pmus()));
    struct pmu_facts pmu = pmu_facts_read(&PERF_THIS_HOST);
    print_row(check, "PMU", "%s%s", pmu.present ? "yes" : "none",
              pmu.in_virtual_machine ? " (virtual machine)" : "");
    if (pmu.branch_depth)
        print_row(check, "branch depth", "%ld", pmu.branch_depth);
    else
        print_row(
            check, "branch depth", "none%s",
            pmu.in_virtual_machine
                ? "; the host must pass its LBR through (qemu -cpu host,pmu=on), or use bare metal"
                : "");
}

static void check_rights(const struct check *check)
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
    else if (paranoia == 1)
        verdict = "your own programs and the kernel code that they run";
    else if (paranoia <= 0)
        verdict = "all targets, and the kernel";
    print_row(check, "rights", "perf_event_paranoid=%ld: %s%s", paranoia, verdict,
              rights_under_seccomp() ? "; a seccomp filter is in force" : "");
    json_object_set_new(check->json, "rights",
                        json_pack("{si sb sb}", "perf_event_paranoid", (int)paranoia, "privileged",
                                  privileged, "seccomp", rights_under_seccomp()));
}

static json_t *describe_outcome(const struct error *error)
{
    return json_pack("{sb so}", "works", !error, "problem",
                     json_text(error ? error->message : NULL));
}

static void add_outcome(const struct check *check, const char *label, struct error *error,
                        const char *success)
{
    print_row(check, label, "%s", error ? error->message : success);
    json_object_set_new(check->json, strcmp(label, "BPF") == 0 ? "bpf" : label,
                        describe_outcome(error));
    error_free(error);
}

static void check_bpf(const struct check *check, const struct target *target)
{
    struct bpf_feed *feed = NULL;
    AUTO_ERROR struct error *refusal = bpf_feed_open(target, BPF_HOOKS_ON_FUNCTIONS, &feed);
    struct error *error = refusal ? bpf_feed_open(target, BPF_HOOKS_ON_ALL_CALLS, &feed) : NULL;
    add_outcome(check, "BPF", error_append(error, "; perf's records serve instead"),
                refusal ? "the mapping tracker loads, but would slow every system call; perf's "
                          "records serve instead"
                        : "the mapping tracker loads");
    json_object_set_new(json_object_get(check->json, "bpf"), "hooks_functions",
                        json_boolean(!refusal));
    if (feed)
        bpf_feed_close(feed);
}

// One for each kind of core.
static json_t *describe_events(enum pmu_event event, const char *named)
{
    AUTO(event_plan_deinit) struct event_plan plan;
    error_free(event_plan_init(&plan, &PERF_THIS_HOST, event, named));
    AUTO(u64_map_clear) struct u64_map seen = {0};
    json_t *list = json_array();
    vector_each (cpu, &plan.cpus) {
        if (!u64_map_insert(&seen, hash_u64(cpu->code.words[0]) + cpu->type)->count++)
            json_array_append_new(list, json_pack("{si si so}", "first_cpu", cpu->cpu, "type",
                                                  (int)cpu->type, "config",
                                                  json_address(cpu->code.words[0])));
    }
    return list;
}

static json_t *check_source(const struct check *check, const char *label,
                            struct source_options options, const struct target *target)
{
    struct self_test test = {0};
    options.self_test = &test;
    AUTO(source_cleanup) struct source *source = NULL;
    AUTO_ERROR struct error *error = source_open(&options, target, &source);
    enum source_kind kind = error ? options.kind : source->kind;
    if (!error)
        print_row(check, label, "%s: %s, %s", source_kind_name(kind), source_kind_description(kind),
                  source->event);
    else if (kind != SOURCE_SPE || error->code != ENODEV)
        print_row(check, label, "%s", error->message);
    json_t *row = describe_outcome(error);
    json_object_update_new(row, json_pack("{ss so}", "name", source_kind_name(kind), "event",
                                          json_text(error ? NULL : source->event)));
    if (kind == SOURCE_HARDWARE || kind == SOURCE_SPE)
        json_object_update_new(
            row,
            json_pack("{so s{so so so so}}", "events",
                      describe_events(kind == SOURCE_SPE ? PMU_SPE_BRANCHES : PMU_TAKEN_BRANCHES,
                                      options.event),
                      "self_test", "samples", json_count(test.samples), "branches",
                      json_count(test.branches), "in_loop", json_count(test.in_loop), "impossible",
                      json_count(test.impossible)));
    if (test.samples && options.kind)
        print_row(check, "self-test", "%zu samples; %zu of their %zu branches are the test loop's",
                  (size_t)test.samples, (size_t)test.in_loop, (size_t)test.branches);
    return row;
}

static json_t *score_source(const struct check *check, const struct source_options *options)
{
    struct trial_score score;
    AUTO_ERROR struct error *error = trial_run(options, TRIAL_ROUNDS, TRIAL_ROUND_NS, &score);
    if (error) {
        print_row(check, "trial", "%s", error->message);
        return describe_outcome(error);
    }
    AUTO_FREE char *impossible = score.branches
                                     ? xasprintf("; %.1f%% of %zu branches impossible",
                                                 100 * score.impossible, (size_t)score.branches)
                                     : NULL;
    print_row(check, "trial",
              "overlap %.1f; overhead %.1f%% (%.1f to %.1f); %zu samples, %.1f%% lost%s",
              100 * score.overlap, 100 * score.overhead, 100 * score.least_overhead,
              100 * score.most_overhead, (size_t)score.samples, 100 * score.lost, impossible ?: "");
    AUTO_ERROR struct error *fault =
        score.impossible >= IMPOSSIBLE_LIMIT
            ? error_new("do not use this source here, and please report that with --json")
            : NULL;
    if (fault)
        print_row(check, "", "%s", fault->message);
    json_t *row = describe_outcome(fault);
    json_object_update_new(
        row, json_pack("{sf sf s[ff] so sf so sf}", "overlap", score.overlap, "overhead",
                       score.overhead, "overhead_range", score.least_overhead, score.most_overhead,
                       "samples", json_count(score.samples), "lost", score.lost, "branches",
                       json_count(score.branches), "impossible", score.impossible));
    return row;
}

static bool check_sources(const struct check *check, const struct source_options *options,
                          const struct target *target)
{
    json_t *sources = json_array();
    for (enum source_kind kind = SOURCE_AUTO + 1; kind <= SOURCE_IP; kind++) {
        struct source_options one = *options;
        one.kind = kind;
        one.tracker = TRACKER_PERF; // check_bpf() has reported on the BPF tracker
        json_t *row = check_source(check, "source", one, target);
        if (check->is_deep && json_is_true(json_object_get(row, "works")))
            json_object_set_new(row, "trial", score_source(check, &one));
        json_array_append_new(sources, row);
    }
    json_t *choice = check_source(check, "would choose", *options, target);
    json_object_set_new(check->json, "sources", sources);
    json_object_set_new(check->json, "choice", choice);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *row = json_array_get(sources, i);
        if (json_equal(json_object_get(row, "name"), json_object_get(choice, "name")) &&
            json_is_false(json_object_get(json_object_get(row, "trial"), "works")))
            return false;
    }
    return json_is_true(json_object_get(choice, "works"));
}

bool check_machine(const struct options *options)
{
    pid_t child = fork();
    if (child < 0) {
        perror("p2b-record: cannot fork");
        return false;
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    struct check check = {json_object(), options->json, options->deep};
    check_hardware(&check);
    check_rights(&check);
    AUTO(target_deinit) struct target target = {0};
    target_init_command(&target, child);
    check_bpf(&check, &target);
    AUTO(kallsyms_deinit) struct kallsyms kallsyms;
    add_outcome(&check, "kernel", kallsyms_read(&kallsyms, ""), "its addresses are readable");
    bool works = check_sources(&check, &options->source, &target);
    add_outcome(&check, "ptrace",
                ptrace(PTRACE_SEIZE, child, 0, 0) == 0 ? NULL : rights_explain_no_ptrace(errno),
                "allowed");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (options->json) {
        json_dumpf(check.json, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(check.json);
    return works;
}
