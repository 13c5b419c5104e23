#include "tools/record/bursts.h"

#include "base/clock.h"
#include "base/random.h"
#include "collector/process/signals.h"
#include "tools/common/console.h"
#include "tools/record/messages.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define FOR_EVER UINT64_MAX

enum {
    SHORTEST_RECORDING_NS = 10 * NS_PER_MS,
    LONGEST_SLEEP_MS = 60 * 1000, // so that the metrics show a sign of life
};

struct bursts {
    const struct options *options;
    struct spooler *spooler;
    struct target target; // unless there is a selector
    int signals;
    bool is_over;
};

static void attend_signals(struct bursts *bursts, pid_t child)
{
    struct signal_requests requests = signals_attend(bursts->signals);
    bursts->is_over |= requests.end;
    if (child && (requests.end || requests.snapshot))
        kill(child, requests.end ? SIGTERM : SIGUSR1);
}

static bool goes_on(struct bursts *bursts)
{
    if (!selector_is_set(&bursts->options->spool.selector))
        bursts->is_over |= target_has_ended(&bursts->target);
    return !bursts->is_over;
}

static void sleep_until(struct bursts *bursts, uint64_t moment)
{
    for (uint64_t now; (now = monotonic_ns()) < moment && goes_on(bursts);) {
        int timeout = (int)MIN((moment - now) / NS_PER_MS + 1, LONGEST_SLEEP_MS);
        poll(&(struct pollfd){.fd = bursts->signals, .events = POLLIN}, 1, timeout);
        attend_signals(bursts, 0);
        spooler_report(bursts->spooler);
    }
}

// In the child. False if it could not start.
static bool record(struct bursts *bursts, uint64_t duration_ns)
{
    struct options options = *bursts->options;
    options.duration_ns = duration_ns;
    struct spooler *spooler = bursts->spooler;
    AUTO(session_deinit)
    struct session session = {&options, .signals = bursts->signals, .target = bursts->target,
                              .spooler = spooler};
    if (selector_is_set(&options.spool.selector))
        target_init_cgroups(&session.target, &spooler->selected);
    if (console_error(session_open(&session)))
        return false;
    if (!options.quiet && session.source->kind != spooler->state->metrics.source)
        messages_start(&session);
    AUTO(profile_clear) struct profile profile = {0};
    session_collect(&session, &profile);
    return true;
}

static uint64_t milliseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_usec / 1000;
}

static bool record_in_child(struct bursts *bursts, uint64_t duration_ns)
{
    uint64_t cpu_ms_before = bursts->spooler->state->metrics.cpu_ms;
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return !console_error(error_errno(errno, "cannot start a recording"));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        bursts->spooler->cpu_ms = 0;
        bool has_recorded = getppid() == parent && record(bursts, duration_ns);
        spooler_report(bursts->spooler);
        _exit(!has_recorded);
    }
    int status;
    struct rusage usage;
    AUTO_CLOSE int its_end = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd waits[] = {{bursts->signals, POLLIN, 0}, {its_end, POLLIN, 0}};
    struct metrics *metrics = &bursts->spooler->state->metrics;
    while (wait4(child, &status, WNOHANG, &usage) != child) {
        poll(waits, COUNT_OF(waits), 1000);
        attend_signals(bursts, child);
    }
    // The child has told of its own time, but this has its sandboxes' too.
    metrics->cpu_ms = MAX(metrics->cpu_ms, cpu_ms_before + milliseconds(usage.ru_utime) +
                                               milliseconds(usage.ru_stime));
    if (WIFSIGNALED(status))
        console_say("warning: a recording was killed by signal %d, and its counts are lost",
                    WTERMSIG(status));
    return status == 0;
}

// A recording ends early when its selection is stale, or its memory is used up.
static struct error *record_until(struct bursts *bursts, uint64_t end)
{
    struct spooler *spooler = bursts->spooler;
    bool selects = selector_is_set(&bursts->options->spool.selector);
    for (uint64_t now; (now = monotonic_ns()) + SHORTEST_RECORDING_NS < end && goes_on(bursts);) {
        if (selects)
            spooler_select(spooler);
        bool has_failed = (!selects || spooler->selected.count) &&
                          !record_in_child(bursts, end == FOR_EVER ? 0 : end - now);
        if (has_failed && !spooler->state->metrics.source)
            return error_new("nothing could be recorded; see p2b-record --check");
        spooler->state->metrics.failures += has_failed;
        spooler_report(spooler);
        sleep_until(bursts, MIN(now + SELECTION_INTERVAL_NS, end));
    }
    return NULL;
}

// Each burst lies at random within its period, so that neither hosts nor periodic work fall in
// step.
static struct error *run_cycle(struct bursts *bursts, uint64_t end)
{
    const struct spool_options *options = &bursts->options->spool;
    uint64_t seed = bursts->spooler->stream;
    for (uint64_t start = monotonic_ns(); start < end && goes_on(bursts);
         start = MAX(start + options->period_ns, monotonic_ns() - options->burst_ns)) {
        uint64_t slack = options->period_ns - options->burst_ns;
        sleep_until(bursts, MIN(start + (uint64_t)(random_fraction(&seed) * (double)slack), end));
        TRY(record_until(bursts, MIN(monotonic_ns() + options->burst_ns, end)));
    }
    return NULL;
}

static void bursts_deinit(struct bursts *bursts)
{
    target_deinit(&bursts->target);
}

struct error *bursts_run(const struct options *options, struct spooler *spooler)
{
    AUTO(bursts_deinit) struct bursts bursts = {options, spooler, .signals = -1};
    TRY(signals_open(&bursts.signals));
    if (!selector_is_set(&options->spool.selector))
        TRY(session_open_target(options, &bursts.target));
    if (!options->quiet)
        console_say("writing pieces into %s; Ctrl-C ends it", options->spool.directory);
    uint64_t end = options->duration_ns ? monotonic_ns() + options->duration_ns : FOR_EVER;
    TRY(options->spool.burst_ns ? run_cycle(&bursts, end) : record_until(&bursts, end));
    spooler_report(spooler);
    return NULL;
}
