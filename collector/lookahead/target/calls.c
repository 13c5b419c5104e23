#include "collector/lookahead/target/calls.h"

#include "collector/lookahead/target/writes.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

// The kernel acts on these before the thread sees them.
enum {
    RESTART_ALWAYS = -513,         // ERESTARTNOINTR
    RESTART_UNLESS_HANDLED = -514, // ERESTARTNOHAND: EINTR if a signal handler runs
};

// Those that signal(7) lists as failing after a stop, and that have done nothing when they do.
static bool can_restart(long number)
{
    static const long numbers[] = {
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
        SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,    SYS_semtimedop,
        SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,  SYS_connect,
        SYS_read,         SYS_readv,          SYS_recvfrom,        SYS_recvmsg,  SYS_recvmmsg,
        SYS_write,        SYS_writev,         SYS_sendto,          SYS_sendmsg,  SYS_sendmmsg,
        SYS_sendfile,     SYS_splice,         SYS_preadv2,         SYS_pwritev2,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == number)
            return true;
    }
    return false;
}

// Reading zeros or random bytes again from the start does no harm.
static bool is_endless_read(struct task_id task, const struct system_call *call)
{
    if (call->number == SYS_getrandom)
        return (uint64_t)call->result < call->arguments[1];
    bool is_flat = call->number == SYS_read || call->number == SYS_pread64;
    if (is_flat ? (uint64_t)call->result >= call->arguments[2] : call->number != SYS_readv)
        return false;
    AUTO_FREE char *path =
        xasprintf(TASK_PATH "/fd/%d", task.process, task.thread, (int)call->arguments[0]);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISCHR(status.st_mode) || major(status.st_rdev) != 1)
        return false;
    unsigned device = minor(status.st_rdev);
    return device == 5 || device == 8 || device == 9; // zero, random, urandom
}

// For a call of the form (fd, buffer, count), or sendfile: has the thread make it again for the
// rest, and then return the sum. Should we be killed meanwhile it returns the second count alone,
// so writes come here only if write_finish() cannot serve.
static enum mending repeat_for_the_rest(struct hold *hold, const struct thread_state *state,
                                        const struct system_call *call)
{
    struct system_call rest = *call;
    if (call->number == SYS_sendfile) {
        rest.arguments[3] -= (uint64_t)call->result;
    } else {
        rest.arguments[1] += (uint64_t)call->result;
        rest.arguments[2] -= (uint64_t)call->result;
    }
    if (!thread_repeat_call(hold->task.thread, state, &rest))
        return MENDING_FAILED;
    rest.result = 0;
    bool in_time = hold_run_to_call(hold);
    struct thread_state after;
    if (hold->state == HOLD_CALL_EDGE) {
        in_time = hold_run_to_call(hold);
        if (hold->state == HOLD_CALL_EDGE && thread_state_read_general(&after, hold->task.thread))
            thread_state_system_call(&after, &rest);
    }
    thread_restore_general(hold->task.thread, state);
    thread_set_call_result(hold->task.thread, call->result + (rest.result > 0 ? rest.result : 0));
    return in_time ? MENDING_DONE : MENDING_ABANDONED;
}

// To a pipe or a file, sendfile returns short by itself.
static bool is_short_stream_transfer(struct task_id task, const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    bool waits_for_all = call->number == SYS_recvfrom &&
                         (arguments[3] & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL;
    bool sends_file = call->number == SYS_sendfile;
    return (waits_for_all || sends_file) &&
           (uint64_t)call->result < arguments[sends_file ? 3 : 2] &&
           task_socket_is_stream(task, (int)arguments[0]) &&
           task_descriptor_blocks(task, (int)arguments[0]);
}

enum mending call_mend(struct hold *hold, const struct thread_state *state,
                       const struct system_call *call)
{
    if (hold->state == HOLD_GROUP_STOP)
        return MENDING_NEEDLESS;
    if (call->result == -EINTR && can_restart(call->number)) {
        thread_set_call_result(hold->task.thread, RESTART_UNLESS_HANDLED);
        return MENDING_DONE;
    }
    if (call->result <= 0)
        return MENDING_NEEDLESS;
    if (is_endless_read(hold->task, call)) {
        thread_set_call_result(hold->task.thread, RESTART_ALWAYS);
        return MENDING_DONE;
    }
    enum mending mending = write_finish(hold, call);
    bool repeats = mending == MENDING_FAILED
                       ? call->number == SYS_write || call->number == SYS_sendto
                       : is_short_stream_transfer(hold->task, call);
    if (!repeats)
        return mending;
    if (task_has_signal(hold->task, hold->signal))
        return MENDING_NEEDLESS;
    return repeat_for_the_rest(hold, state, call);
}
