// Calls that wait with a timeout. Each must last that long, then end with its own result, however
// often it is stopped.
#include "connections.h"
#include "hardships.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/time.h>
#include <sys/un.h>

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct timespec timespec_of(long ns)
{
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

// Mostly tiny, so that a recorder finds the thread on its way into a call.
static long next_timeout(void)
{
    static unsigned round;
    return round++ % 64 ? 1000 : 8000000;
}

// `result` is minus errno for a failure.
#define LASTS(ns, call, result)                                                                    \
    do {                                                                                           \
        work(3000);                                                                                \
        long began = now_ns(), got = (call);                                                       \
        CHECK((got < 0 ? -errno : got) == (result));                                               \
        CHECK(now_ns() - began >= (ns));                                                           \
    } while (0)

static void sleeps(void)
{
    int word = 0;
    ENDURE(ANY(nanosleep), WITH(clock_nanosleep, CLOCK_MONOTONIC, 1, 0),
           WITH(futex, (uintptr_t)&word, 1, FUTEX_WAIT),
           WITH(futex, (uintptr_t)&word, 1, FUTEX_WAIT_BITSET));
    while (time_left()) {
        long ns = next_timeout();
        const struct timespec length = timespec_of(ns);
        struct timespec left = length, end;
        LASTS(ns, syscall(SYS_nanosleep, &length, NULL), 0);
        LASTS(ns, syscall(SYS_nanosleep, &left, &left), 0);
        LASTS(ns, clock_nanosleep(CLOCK_MONOTONIC, 0, &length, &left), 0);
        LASTS(ns, syscall(SYS_futex, &word, FUTEX_WAIT, 0, &length), -ETIMEDOUT);
        LASTS(ns,
              (end = timespec_of(now_ns() + ns),
               syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, &end, NULL, -1)),
              -ETIMEDOUT);
    }
}

static void polls(void)
{
    connect_unix(SOCK_STREAM);
    struct pollfd silent = {ours, POLLIN, 0};
    struct epoll_event event;
    int poller = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    aio_context_t context = 0;
    struct io_event completion;
    CHECK(syscall(SYS_io_setup, 1, &context) == 0);
    ENDURE(ANY(poll), ANY(ppoll), ON(epoll_wait, poller), ON(epoll_pwait, poller),
           ON(epoll_pwait2, poller), ANY(rt_sigtimedwait), ANY(io_getevents));
    while (time_left()) {
        long ns = next_timeout();
        int ms = (int)(ns / 1000000);
        const struct timespec length = timespec_of(ns);
        LASTS(ms * 1000000L, poll(&silent, 1, ms), 0);
        LASTS(ns, ppoll(&silent, 1, &length, &none), 0);
        LASTS(ms * 1000000L, epoll_wait(poller, &event, 1, ms), 0);
        LASTS(ms * 1000000L, epoll_pwait(poller, &event, 1, ms, &none), 0);
        LASTS(ns, epoll_pwait2(poller, &event, 1, &length, NULL), 0);
        LASTS(ns, sigtimedwait(&none, NULL, &length), -EAGAIN);
        LASTS(ns, syscall(SYS_io_getevents, context, 1, 1, &completion, &length), 0);
    }
}

static void semaphores(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600);
    ENDURE(ON(semtimedop, set), ON(semctl, set));
    while (time_left()) {
        long ns = next_timeout();
        const struct timespec length = timespec_of(ns);
        LASTS(ns, semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &length), -EAGAIN);
    }
    CHECK(semctl(set, 0, IPC_RMID) == 0);
}

static void set_timeout(int socket, int option)
{
    struct timeval length = {0, 12000};
    CHECK(setsockopt(socket, SOL_SOCKET, option, &length, sizeof length) == 0);
}

// The kernel counts these in ticks of up to 10 ms, and may be one early.
static void socket_timeouts(void)
{
    char byte = 0;
    connect_unix(SOCK_STREAM);
    while (send(ours, pattern, PERIOD, MSG_DONTWAIT) > 0) {
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int full = stream_socket(AF_UNIX), idle = stream_socket(AF_UNIX),
        caller = stream_socket(AF_UNIX);
    CHECK(bind(idle, name, sizeof(sa_family_t)) == 0 && listen(idle, 0) == 0);
    CHECK(bind(full, name, sizeof(sa_family_t)) == 0 && listen(full, 0) == 0);
    CHECK(getsockname(full, name, &size) == 0);
    CHECK(connect(stream_socket(AF_UNIX), name, size) == 0);
    set_timeout(ours, SO_RCVTIMEO), set_timeout(ours, SO_SNDTIMEO);
    set_timeout(idle, SO_RCVTIMEO), set_timeout(caller, SO_SNDTIMEO);
    ENDURE(ON(read, ours), ON(write, ours), ON(accept, idle), ON(connect, caller));
    while (time_left()) {
        LASTS(2000000, read(ours, &byte, 1), -EAGAIN);
        LASTS(2000000, write(ours, &byte, 1), -EAGAIN);
        LASTS(2000000, accept(idle, NULL, NULL), -EAGAIN);
        LASTS(2000000, connect(caller, name, size), -EAGAIN);
    }
}

// Submits a timer and waits for it in one call, then waits for nothing with a timeout.
static void ring_waits(void)
{
    struct io_uring_params setup = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &setup);
    if (ring < 0) {
        perror("io_uring_setup");
        _exit(77);
    }
    int access = PROT_READ | PROT_WRITE;
    char *queues = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, 64, access, MAP_SHARED, ring, IORING_OFF_SQES);
    atomic_uint *submitted = (atomic_uint *)(queues + setup.sq_off.tail),
                *completed = (atomic_uint *)(queues + setup.cq_off.tail),
                *seen = (atomic_uint *)(queues + setup.cq_off.head);
    unsigned timed = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    ENDURE(WITH(io_uring_enter, ring, 3, IORING_ENTER_GETEVENTS),
           WITH(io_uring_enter, ring, 3, timed));
    while (time_left()) {
        long ns = next_timeout();
        const struct timespec length = timespec_of(ns);
        *request = (struct io_uring_sqe){IORING_OP_TIMEOUT, .addr = (uintptr_t)&length, .len = 1};
        ++*submitted;
        LASTS(ns, syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0L), 1);
        CHECK(*completed == ++*seen);
        struct io_uring_getevents_arg extended = {.ts = (uintptr_t)&length};
        LASTS(ns, syscall(SYS_io_uring_enter, ring, 0, 1, timed, &extended, sizeof extended),
              -ETIME);
    }
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
    (void)signal;
    alarms++;
}

// Here EINTR is owed: a mending must not swallow it, nor the signal.
static void handled_signals(void)
{
    sigset_t alarm, none;
    sigemptyset(&none), sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm, .sa_flags = SA_RESTART},
              NULL);
    int poller = epoll_create1(0);
    struct epoll_event event;
    ENDURE(ANY(setitimer), ON(epoll_pwait, poller), ANY(rt_sigreturn));
    for (int round = 1; time_left(); round++) {
        struct itimerval when = {.it_value = {0, next_timeout() / 1000}};
        CHECK(setitimer(ITIMER_REAL, &when, NULL) == 0);
        LASTS(0, epoll_pwait(poller, &event, 1, round % 2 ? 20000 : -1, &none), -EINTR);
        CHECK(alarms == round);
    }
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"sleeps", sleeps},
        {"polls", polls},
        {"semaphores", semaphores},
        {"socket_timeouts", socket_timeouts},
        {"ring_waits", ring_waits},
        {"handled_signals", handled_signals},
        {0},
    };
    return run_named(cases, argc, argv);
}
