// trace_steps DIR PROGRAM: single-steps PROGRAM from its first breakpoint to its end. Writes our
// profiles into DIR, and prints its mappings and branch stacks, for an oracle to convert.
#include "aggregator/count/aggregator.h"
#include "aggregator/export/publish.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/preagg.h"
#include "aggregator/model/proc_maps.h"
#include "base/file.h"
#include "tests/support/check.h"
#include "tests/support/lookahead/stepper.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    DEPTH = 32
};

static pid_t run_to_breakpoint(char **command)
{
    // Stepping is several times faster when both sides share a CPU.
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(command[0], command);
        _exit(127);
    }
    int status;
    waitpid(pid, &status, 0);
    ptrace(PTRACE_CONT, pid, 0, 0);
    require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    return pid;
}

static bool emit_next_stack(pid_t pid, const struct event_sink *sink)
{
    struct branch stack[DEPTH];
    for (size_t i = DEPTH; i-- > 0;) {
        if (!stepper_next_branch(pid, &stack[i], &(struct stepper_tally){0}))
            return false;
    }
    printf("stack");
    for (size_t i = DEPTH; i-- > 0;)
        printf(" %" PRIx64 "/%" PRIx64, stack[i].from.v, stack[i].to.v);
    printf("\n");
    event_emit(sink, &(struct event){.kind = EVENT_SAMPLE,
                                     .pid = pid,
                                     .sample = {pid, stack[0].to, true, DEPTH, stack}});
    return true;
}

int main(int argc, char **argv)
{
    require(argc >= 3);
    pid_t pid = run_to_breakpoint(argv + 2);
    AUTO_FREE char *maps = file_read_text("/proc/%d/maps", pid);
    puts(maps);

    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, true);
    struct event_sink sink = aggregator_sink(&aggregator);
    AUTO(proc_maps_deinit) struct proc_maps mappings;
    require(proc_maps_read(&mappings, (struct task_id){pid, pid}));
    proc_maps_announce(&mappings, pid, &sink);
    while (emit_next_stack(pid, &sink))
        continue;
    aggregator_finish(&aggregator);

    AUTO(result_list_free) result_list results = {0};
    struct publish_options options = {
        .directory = argv[1], .formats = format_bit(&FDATA_FORMAT) | format_bit(&PREAGG_FORMAT)};
    AUTO(publication_close) struct publication publication = {.options = &options};
    assert_ok(publish(&publication,
                      &(struct run_description){.command = argv + 2, .source = "steps"}, &profile,
                      &results));
    return 0;
}
