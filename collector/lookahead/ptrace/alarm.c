#include "collector/lookahead/ptrace/alarm.h"

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

// The kernel never raises this signal, and nobody sends it to us to pass on to the program.
#define ALARM_SIGNAL SIGSTKFLT

static void do_nothing(int signal)
{
    (void)signal;
}

static void install_handler(void)
{
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

static void change_mask(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, ALARM_SIGNAL);
    pthread_sigmask(how, &set, NULL);
}

struct alarm alarm_begin(uint64_t interval_ns)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL};
    event._sigev_un._tid = gettid();
    struct alarm alarm = {0};
    alarm.is_set = timer_create(CLOCK_MONOTONIC, &event, &alarm.timer) == 0;
    if (!alarm.is_set)
        return alarm;
    struct timespec interval = timespec_of(interval_ns);
    timer_settime(alarm.timer, 0, &(struct itimerspec){interval, interval}, NULL);
    change_mask(SIG_UNBLOCK);
    return alarm;
}

void alarm_end(const struct alarm *alarm)
{
    if (!alarm->is_set)
        return;
    timer_delete(alarm->timer);
    change_mask(SIG_BLOCK);
}
