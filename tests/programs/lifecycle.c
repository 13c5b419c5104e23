// Signals, threads and processes that come and go as fast as they can.
#include "torture.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/time.h>

static atomic_int received, ticks;

static void on_numbered(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    if (info->si_value.sival_int != received++)
        _exit(3);
}

static void on_tick(int signal)
{
    (void)signal;
    ticks++;
}

// Real-time signals queue, so each must arrive once, in order and with its value.
static void signal_storm(void)
{
    atomic_int *sent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGRTMIN,
              &(struct sigaction){.sa_sigaction = on_numbered, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pid_t receiver = getpid(), sender = fork();
    if (!sender) {
        for (; time_left(); work(20000))
            *sent += sigqueue(receiver, SIGRTMIN, (union sigval){*sent}) == 0;
        _exit(0);
    }
    while (time_left())
        work(100000);
    expect_exit(sender, 0);
    CHECK(received == *sent);
    CHECK(received > 10 && ticks > 10);
}

static void *work_briefly(void *argument)
{
    work(100000);
    return argument;
}

static void churn(void)
{
    for (int round = 0; time_left(); round++) {
        pid_t child = fork();
        if (!child) {
            // It exits with a thread still running.
            start_thread(work_briefly, NULL);
            work(50000);
            _exit(round % 100);
        }
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            threads[i] = start_thread(work_briefly, &threads[i]);
        for (int i = 0; i < 3; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && result == &threads[i]);
        }
        expect_exit(child, round % 100);
    }
}

static void *exec_again(void *argument)
{
    char left[32];
    work(300000);
    snprintf(left, sizeof left, "%ld", deadline - now_ms() - 1);
    execl("/proc/thread-self/exe", "lifecycle", "exec_from_thread", left, argument);
    _exit(4);
}

static void exec_from_thread(void)
{
    if (!time_left())
        return;
    start_thread(exec_again, NULL);
    for (;;)
        work(1000);
}

static void *outlive_the_leader(void *argument)
{
    work(1000000);
    _exit(argument ? 0 : 7);
}

static void leader_exits_first(void)
{
    while (time_left()) {
        pid_t child = fork();
        if (!child) {
            start_thread(outlive_the_leader, NULL);
            work(200000);
            pthread_exit(NULL);
        }
        expect_exit(child, 7);
    }
}

static void vforks(void)
{
    while (time_left()) {
        // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions): a child that works before its exec is the
        // case at hand
        pid_t child = vfork();
        if (!child) {
            work(300000);
            execl("/bin/false", "false", NULL);
            _exit(5);
        }
        // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
        expect_exit(child, 1);
    }
}

// A shell's view: each stop and each continuation is reported once, and a stopped job stands still.
static void job_control(void)
{
    atomic_long *steps =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t job = fork();
    if (!job) {
        for (;;)
            ++*steps;
    }
    for (int status; time_left();) {
        usleep(1500);
        kill(job, SIGSTOP);
        CHECK(waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status));
        CHECK(WSTOPSIG(status) == SIGSTOP);
        long before = *steps;
        usleep(500);
        CHECK(*steps == before);
        kill(job, SIGCONT);
        CHECK(waitpid(job, &status, WCONTINUED) == job && WIFCONTINUED(status));
        while (*steps == before)
            usleep(100);
    }
    kill(job, SIGKILL);
}

static void under_a_debugger(void)
{
    pid_t child = fork();
    if (!child) {
        // This fails while the profiler holds it.
        while (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0)
            usleep(100);
        do
            work(3000000);
        while (time_left() && raise(SIGUSR1) == 0);
        _exit(9);
    }
    int status;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
        CHECK(WSTOPSIG(status) == SIGUSR1 && ptrace(PTRACE_CONT, child, 0, 0) == 0);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 9);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"signal_storm", signal_storm},
        {"churn", churn},
        {"exec_from_thread", exec_from_thread},
        {"leader_exits_first", leader_exits_first},
        {"vforks", vforks},
        {"job_control", job_control},
        {"under_a_debugger", under_a_debugger},
        {0},
    };
    return run_named(cases, argc, argv);
}
