#include "collector/lookahead/target/user_timer.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    SHORTEST_PERIOD_NS = 60 * 1000,
    LONGEST_LAG_NS = 2 * 1000 * 1000,
    LAGS_A_PERIOD = 4,
};

// The least delay between a recent timer's expiry and the stop; 0 before the first. It is some
// microseconds on most machines, and a hundred times that in an emulator. It rises while timers are
// late, or a single quick timer could leave the period too short for good.
static _Atomic uint64_t least_lag_ns;

uint64_t user_timers_shortest_period(void)
{
    return MAX(SHORTEST_PERIOD_NS, LAGS_A_PERIOD * least_lag_ns);
}

static int open_event(pid_t thread, uint64_t period_ns)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .sample_period = period_ns,
                                   .disabled = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    return (int)syscall(SYS_perf_event_open, &attr, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int user_timers_begin(void)
{
    return open_event(0, 0);
}

struct user_timer user_timer_open(struct task_id task, int signal, uint64_t period_ns)
{
    struct user_timer timer = {-1, signal, period_ns};
    if (timer.signal)
        timer.fd = open_event(task.thread, period_ns);
    if (timer.fd >= 0 &&
        (fcntl(timer.fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, task.thread}) < 0 ||
         fcntl(timer.fd, F_SETSIG, timer.signal) < 0 || fcntl(timer.fd, F_SETFL, O_ASYNC) < 0))
        user_timer_close(&timer);
    return timer;
}

void user_timer_close(struct user_timer *timer)
{
    cleanup_close(&timer->fd);
    timer->fd = -1;
}

void user_timer_start(const struct user_timer *timer)
{
    ioctl(timer->fd, PERF_EVENT_IOC_REFRESH, 1);
}

bool user_timer_stopped(const struct user_timer *timer, const struct hold *hold)
{
    siginfo_t info;
    return hold->state == HOLD_SIGNALLED && hold->signal == timer->signal &&
           ptrace(PTRACE_GETSIGINFO, hold->task.thread, 0, &info) == 0 &&
           (info.si_code == POLL_HUP || info.si_code == POLL_IN) && info.si_fd == timer->fd;
}

bool user_timer_was_punctual(const struct user_timer *timer)
{
    uint64_t ran_ns;
    if (read(timer->fd, &ran_ns, sizeof ran_ns) != sizeof ran_ns)
        return false;
    uint64_t lag = ran_ns > timer->period_ns ? ran_ns - timer->period_ns : 1;
    uint64_t risen = user_timers_shortest_period() / LAGS_A_PERIOD * 4 / 3;
    least_lag_ns = MIN(MIN(lag, LONGEST_LAG_NS), least_lag_ns ? risen : LONGEST_LAG_NS);
    return lag < timer->period_ns;
}
