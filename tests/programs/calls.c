// System calls that a stop would disturb. No signal is in play, so none may fail with EINTR or do
// only part of its work.
#include "torture.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    BLOCK = 1 << 20
};

static int ends[2];
static atomic_int turn;

static void *answer_events(void *first)
{
    int mine = ends[!first], theirs = ends[!!first], poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, mine, &event) == 0);
    for (eventfd_t value = 1; value == 1;) {
        CHECK(epoll_wait(poller, &event, 1, 20000) == 1 && eventfd_read(mine, &value) == 0);
        work(3000);
        value = time_left() ? value : 2;
        CHECK(eventfd_write(theirs, value) == 0);
    }
    return NULL;
}

static void epoll_server(void)
{
    ends[0] = eventfd(1, 0), ends[1] = eventfd(0, 0);
    pthread_t other = start_thread(answer_events, NULL);
    answer_events(ends);
    pthread_join(other, NULL);
}

static void *take_turns(void *first)
{
    for (int theirs = !!first, seen = 0; seen != 2;) {
        while (turn == theirs)
            CHECK(syscall(SYS_futex, &turn, FUTEX_WAIT, theirs, &(struct timespec){20, 0}) == 0 ||
                  errno == EAGAIN);
        work(3000);
        turn = seen = time_left() ? theirs : 2;
        syscall(SYS_futex, &turn, FUTEX_WAKE, 1);
    }
    return NULL;
}

static void futex_server(void)
{
    pthread_t other = start_thread(take_turns, NULL);
    take_turns(ends);
    pthread_join(other, NULL);
}

static void timeouts(void)
{
    sigset_t none;
    sigemptyset(&none);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    for (int round = 0; time_left(); round++) {
        CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 1}) < 0 && errno == EAGAIN);
        CHECK(nanosleep(&(struct timespec){0, 1}, NULL) == 0);
        CHECK(round % 100 || (read(ends[0], &round, 1) < 0 && errno == EAGAIN));
        work(10000);
    }
}

static char block[BLOCK];

static _Noreturn void check_blocks(void)
{
    static char got[BLOCK];
    close(ends[1]);
    for (ssize_t size; (size = recv(ends[0], got, BLOCK, MSG_WAITALL));)
        CHECK(size == BLOCK && memcmp(got, block, BLOCK) == 0);
    _exit(0);
}

// Both ends have a promise to keep.
static void socket_transfers(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && getrandom(block, BLOCK, 0) == BLOCK);
    int file = memfd_create("block", 0);
    CHECK(write(file, block, BLOCK) == BLOCK);
    pid_t reader = fork();
    if (!reader)
        check_blocks();
    struct iovec parts[] = {{block, 1000}, {block, 0}, {block + 1000, BLOCK - 1000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    for (; time_left(); work(30000)) {
        CHECK(write(ends[1], block, BLOCK) == BLOCK && sendmsg(ends[1], &message, 0) == BLOCK);
        CHECK(sendfile(ends[1], file, &(off_t){0}, BLOCK) == BLOCK);
    }
    close(ends[1]);
    expect_exit(reader, 0);
}

// Here a short count is the call's own, and making it again would block for good.
static void sendfile_to_a_pipe(void)
{
    int file = memfd_create("block", 0);
    CHECK(write(file, block, BLOCK) == BLOCK && pipe(ends) == 0);
    while (time_left()) {
        ssize_t size = sendfile(ends[1], file, &(off_t){0}, BLOCK);
        CHECK(size > 0 && size < BLOCK && read(ends[0], block, BLOCK) == size);
    }
}

// These two go at the pace of whoever reads their standard output.
static void write_out(void)
{
    for (; time_left(); work(30000))
        CHECK(write(STDOUT_FILENO, block, BLOCK) == BLOCK);
}

static void sendfile_out(void)
{
    int file = memfd_create("block", 0);
    CHECK(write(file, block, BLOCK) == BLOCK);
    for (; time_left(); work(30000))
        CHECK(sendfile(STDOUT_FILENO, file, &(off_t){0}, BLOCK) == BLOCK);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"epoll_server", epoll_server},
        {"futex_server", futex_server},
        {"timeouts", timeouts},
        {"sendfile_to_a_pipe", sendfile_to_a_pipe},
        {"socket_transfers", socket_transfers},
        {"write_out", write_out},
        {"sendfile_out", sendfile_out},
        {0},
    };
    return run_named(cases, argc, argv);
}
