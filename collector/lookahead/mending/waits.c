#include "collector/lookahead/mending/waits.h"

#include "base/clock.h"
#include "collector/lookahead/mending/buffers.h"
#include "collector/lookahead/mending/descriptor.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    // A restart may be late by the larger of these.
    SLACK_NS = 1000 * 1000,
    SLACK_DIVISOR = 64, // of the timeout
    // A mark is a flag and the low bits of a time, which come round every five hours.
    MARK_TICK_NS = 1 << 14,
    MARK_FLAG = 1 << (CALL_MARK_BITS - 1),
    LONGEST_MARKED_SECONDS = 3600,
    LONGEST_WATCHED_SECONDS = 1, // of a wait that cannot be marked
    // Of io_uring_enter.
    RING_EXTENDED_ARGUMENT = 1 << 3,
    RING_ABSOLUTE_TIMER = 1 << 5,
    RING_REGISTERED_ARGUMENT = 1 << 6,
};

enum timing {
    UNTIMED, // or the timeout is absolute, or the kernel counts it down in place
    MILLISECONDS,
    TIMESPEC,
    SOCKET_RECEIVE,
    SOCKET_SEND,
    RING,
    UNKNOWABLE,
};

struct wait_kind {
    long number;
    enum timing timing;
    int argument; // that holds the timeout or the socket
    long expired; // the result when the time is up
};

static const struct wait_kind WAITS[] = {
#ifdef SYS_poll
    {SYS_poll, MILLISECONDS, 2, 0},
    {SYS_epoll_wait, MILLISECONDS, 3, 0},
    {SYS_select, UNTIMED, 0, 0},
#endif
    {SYS_ppoll, UNTIMED, 0, 0},
    {SYS_pselect6, UNTIMED, 0, 0},
    {SYS_epoll_pwait, MILLISECONDS, 3, 0},
    {SYS_epoll_pwait2, TIMESPEC, 3, 0},
    {SYS_nanosleep, TIMESPEC, 0, 0},
    {SYS_clock_nanosleep, TIMESPEC, 2, 0},
    {SYS_futex, TIMESPEC, 3, -ETIMEDOUT},
    {SYS_rt_sigtimedwait, TIMESPEC, 2, -EAGAIN},
    {SYS_semop, UNTIMED, 0, 0},
    {SYS_semtimedop, TIMESPEC, 3, -EAGAIN},
    {SYS_io_getevents, TIMESPEC, 4, 0},
    {SYS_io_pgetevents, TIMESPEC, 4, 0},
    {SYS_io_uring_enter, RING, 0, -ETIME},
    {SYS_accept, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_accept4, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_read, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_readv, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_preadv2, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_recvfrom, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_recvmsg, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_recvmmsg, SOCKET_RECEIVE, 0, -EAGAIN},
    {SYS_connect, SOCKET_SEND, 0, -EINPROGRESS},
    {SYS_write, SOCKET_SEND, 0, -EAGAIN},
    {SYS_writev, SOCKET_SEND, 0, -EAGAIN},
    {SYS_pwritev2, SOCKET_SEND, 0, -EAGAIN},
    {SYS_sendto, SOCKET_SEND, 0, -EAGAIN},
    {SYS_sendmsg, SOCKET_SEND, 0, -EAGAIN},
    {SYS_sendmmsg, SOCKET_SEND, 0, -EAGAIN},
    {SYS_sendfile, SOCKET_SEND, 0, -EAGAIN},
    {SYS_splice, UNKNOWABLE, 0, 0},
    // File systems in user space or on a network can fail these.
    {SYS_pread64, UNTIMED, 0, 0},
    {SYS_preadv, UNTIMED, 0, 0},
    {SYS_pwrite64, UNTIMED, 0, 0},
    {SYS_pwritev, UNTIMED, 0, 0},
    {SYS_copy_file_range, UNTIMED, 0, 0},
};

static const struct wait_kind *find_wait(const struct stopped_call *stopped)
{
    for (size_t i = 0; i < COUNT_OF(WAITS) && thread_state_call_is_native(stopped->state); i++) {
        if (WAITS[i].number == stopped->call->number)
            return &WAITS[i];
    }
    return NULL;
}

static enum timing timing_of(const struct wait_kind *kind, const struct system_call *call)
{
    if (call->number == SYS_futex && ((int)call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT)
        return UNTIMED;
    if (call->number != SYS_clock_nanosleep)
        return kind->timing;
    clockid_t clock = (clockid_t)call->arguments[0];
    if (call->arguments[1] & TIMER_ABSTIME)
        return UNTIMED;
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID ? UNKNOWABLE : TIMESPEC;
}

static uint32_t mark_of(uint64_t time)
{
    return MARK_FLAG | (uint32_t)((time / MARK_TICK_NS + 1) % MARK_FLAG);
}

static uint64_t time_of(uint32_t mark, uint64_t now)
{
    uint64_t ticks = now / MARK_TICK_NS, ahead = (mark - ticks) % MARK_FLAG;
    return (ticks + ahead - (ahead < MARK_FLAG / 2 ? 0 : MARK_FLAG)) * MARK_TICK_NS;
}

static bool is_marked(const struct system_call *call)
{
    return call->mark >> (CALL_MARK_BITS - 1) == 1;
}

uint64_t call_deadline(const struct system_call *call, uint64_t timeout)
{
    uint64_t now = monotonic_ns();
    if (timeout == UINT64_MAX)
        return NO_DEADLINE;
    if (is_marked(call))
        return time_of(call->mark, now);
    return (call->entered_at ?: now) + timeout;
}

uint64_t ring_timeout(const struct stopped_call *stopped)
{
    const uint64_t *arguments = stopped->call->arguments;
    pid_t thread = stopped->hold->task.thread;
    uint64_t form = RING_EXTENDED_ARGUMENT | RING_ABSOLUTE_TIMER | RING_REGISTERED_ARGUMENT;
    struct {
        uint64_t mask;
        uint32_t mask_size, least_wait;
        uint64_t timeout;
    } extended;
    if ((arguments[3] & form) != RING_EXTENDED_ARGUMENT ||
        !remote_read(thread, (run_addr){arguments[4]}, &extended, sizeof extended))
        return UINT64_MAX;
    return remote_read_timeout(thread, (run_addr){extended.timeout});
}

// A sleep tells how much of it is left, if the program asks.
static uint64_t time_left_of_sleep(const struct stopped_call *stopped, const struct wait_kind *kind)
{
    const struct system_call *call = stopped->call;
    if ((call->number != SYS_nanosleep && call->number != SYS_clock_nanosleep) ||
        call->result != RESTART_BY_OTHER_CALL || is_marked(call))
        return UINT64_MAX;
    return remote_read_timeout(stopped->hold->task.thread,
                               (run_addr){call->arguments[kind->argument + 1]});
}

static bool is_stopping_for_job_control(const struct hold *hold)
{
    return hold->state == HOLD_GROUP_STOP || hold->signal == SIGSTOP || hold->signal == SIGTSTP ||
           hold->signal == SIGTTIN || hold->signal == SIGTTOU;
}

static enum mending restart(const struct stopped_call *stopped, uint32_t mark)
{
    pid_t thread = stopped->hold->task.thread;
    if (thread_restart_call(thread, stopped->state, mark))
        return MENDING_DONE;
    struct system_call again = *stopped->call;
    if (rerun(stopped, &again, 0) == RERUN_RETURNED)
        rerun_conclude(stopped, again.result);
    else if (!thread_restart_call(thread, stopped->state, mark))
        rerun_conclude(stopped,
                       is_stopping_for_job_control(stopped->hold) ? stopped->call->result : -EINTR);
    return MENDING_DONE;
}

// Without marks we cannot tell a wait that we have restarted before, and to restart it at every
// stop could keep it from ever timing out.
static bool may_have_been_restarted(const struct system_call *call)
{
    return !thread_marks_calls() && !call->entered_at;
}

static enum mending conclude(const struct stopped_call *stopped, enum rerun_end end, long result,
                             uint32_t mark)
{
    const struct system_call *call = stopped->call;
    // A second connect that times out finds the first still under way.
    if (call->number == SYS_connect && result == -EALREADY)
        result = -EINPROGRESS;
    if (end == RERUN_RETURNED || end == RERUN_EXPIRED)
        rerun_conclude(stopped, result);
    else if (is_stopping_for_job_control(stopped->hold))
        rerun_conclude(stopped, call->result); // the kernel keeps the deadline as without us
    else
        restart(stopped, mark);
    return MENDING_DONE;
}

static enum mending resume_timed(const struct stopped_call *stopped, const struct wait_kind *kind,
                                 uint64_t timeout, long expired)
{
    if (timeout == UINT64_MAX)
        return restart(stopped, 0);
    uint64_t left = time_left_of_sleep(stopped, kind), now = monotonic_ns();
    uint64_t deadline = left == UINT64_MAX ? call_deadline(stopped->call, timeout) : now + left;
    uint32_t mark = timeout > LONGEST_MARKED_SECONDS * NS_PER_SECOND ? 0 : mark_of(deadline);
    if (is_marked(stopped->call))
        mark = stopped->call->mark;
    uint64_t slack = timeout / SLACK_DIVISOR > SLACK_NS ? timeout / SLACK_DIVISOR : SLACK_NS;
    bool must_watch = stopped->call->number == SYS_connect ||
                      (may_have_been_restarted(stopped->call) &&
                       timeout <= LONGEST_WATCHED_SECONDS * NS_PER_SECOND);
    if (now < deadline && now + timeout <= deadline + slack && !must_watch)
        return restart(stopped, mark);
    struct system_call again = *stopped->call;
    enum rerun_end end = rerun(stopped, &again, deadline);
    return conclude(stopped, end, end == RERUN_EXPIRED ? expired : again.result, mark);
}

// For a timeout that we cannot read, the mark is the time of the first stop. Restarts at every stop
// could keep the call from ever timing out, so a later stop holds the thread until it returns.
static enum mending resume_blindly(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    uint64_t now = monotonic_ns();
    uint32_t mark = is_marked(call) ? call->mark : mark_of(now);
    if (now <= time_of(mark, now) + SLACK_NS && call->number != SYS_connect &&
        !may_have_been_restarted(call))
        return restart(stopped, mark);
    struct system_call again = *call;
    enum rerun_end end = rerun_sheltered(stopped, &again);
    return conclude(stopped, end, again.result, mark);
}

// A socket call fails with EINTR only if it has a timeout.
static enum mending resume_on_socket(const struct stopped_call *stopped,
                                     const struct wait_kind *kind)
{
    const struct system_call *call = stopped->call;
    AUTO_DESCRIPTOR socket = descriptor_inspect(stopped->hold->task, call->arguments[0]);
    if (socket.kind != FILE_SOCKET)
        return restart(stopped, 0);
    if (!descriptor_borrow(&socket))
        return resume_blindly(stopped);
    uint64_t timeout =
        socket_timeout(&socket, kind->timing == SOCKET_SEND ? SO_SNDTIMEO : SO_RCVTIMEO);
    bool is_unix = socket_option(&socket, SO_DOMAIN, 0) == AF_UNIX;
    descriptor_deinit(&socket);
    return resume_timed(stopped, kind, timeout, is_unix ? -EAGAIN : kind->expired);
}

bool wait_may_trip_filter(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    struct task_signals signals;
    return (call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
            (call->number == SYS_futex && call->arguments[3])) &&
           !is_stopping_for_job_control(stopped->hold) &&
           task_read_signals(stopped->hold->task, &signals) && signals.seccomp_filters;
}

enum mending wait_resume(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    if ((call->result != -EINTR && call->result != RESTART_BY_OTHER_CALL &&
         call->result != RESTART_UNLESS_HANDLED) ||
        is_stopping_for_job_control(stopped->hold))
        return MENDING_NEEDLESS;
    const struct wait_kind *kind = find_wait(stopped);
    enum timing timing = kind ? timing_of(kind, call) : UNTIMED;
    uint64_t argument = kind ? call->arguments[kind->argument] : 0, timeout;
    switch (timing) {
    case MILLISECONDS:
        timeout = (int)argument < 0 ? UINT64_MAX : (uint32_t)argument * NS_PER_MS;
        return resume_timed(stopped, kind, timeout, kind->expired);
    case TIMESPEC:
        timeout = remote_read_timeout(stopped->hold->task.thread, (run_addr){argument});
        return resume_timed(stopped, kind, timeout, kind->expired);
    case RING:
        return resume_timed(stopped, kind, ring_timeout(stopped), kind->expired);
    case SOCKET_RECEIVE:
    case SOCKET_SEND:
        return resume_on_socket(stopped, kind);
    case UNKNOWABLE:
        return resume_blindly(stopped);
    case UNTIMED:
        break;
    }
    // An unknown call that fails with EINTR may have had its effect, as close has.
    bool restarts = call->result == RESTART_BY_OTHER_CALL || (call->result == -EINTR && kind);
    return restarts ? restart(stopped, 0) : MENDING_NEEDLESS;
}
