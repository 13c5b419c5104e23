// Calls that promise a count. Each must get it, with the right bytes, however often it is stopped.
// The first process makes them, and its children play the peers.
#include "connections.h"
#include "hardships.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

enum {
    SIZE = 600000, // more than a socket holds
    BATCH = 4,
};

static char got[LONGEST];

static void start_sender(size_t step, unsigned pause_us)
{
    if (fork_helper())
        return;
    for (close(ours); write(theirs, next_bytes(step), step) == (ssize_t)step;) {
        if (pause_us)
            usleep(pause_us);
    }
    _exit(0);
}

static pid_t start_checker(void)
{
    pid_t checker = fork_helper();
    if (checker) {
        close(theirs);
        return checker;
    }
    close(ours);
    for (ssize_t size; (size = read(theirs, got, 50000)) > 0;)
        CHECK(are_next(got, (size_t)size));
    _exit(0);
}

// Three uneven parts, one of them empty. The kernel must leave them as they are.
struct parts {
    struct iovec v[3];
};

static struct parts split(char *bytes, size_t size)
{
    return (struct parts){{{bytes, size / 3}, {NULL, 0}, {bytes + size / 3, size - size / 3}}};
}

static void split_batch(char *bytes, struct parts *parts, struct mmsghdr *batch)
{
    for (size_t i = 0; i < BATCH; i++) {
        parts[i] = split(bytes + i * (SIZE / BATCH), SIZE / BATCH);
        batch[i] = (struct mmsghdr){{.msg_iov = parts[i].v, .msg_iovlen = 3}, 0};
    }
}

static bool are_full(const struct mmsghdr *batch)
{
    for (size_t i = 0; i < BATCH; i++) {
        if (batch[i].msg_len != SIZE / BATCH)
            return false;
    }
    return true;
}

static void receive_all(unsigned pause_us)
{
    start_sender(30011, pause_us);
    ENDURE(WITH(recvfrom, ours, 3, MSG_WAITALL), WITH(recvmsg, ours, 2, MSG_WAITALL),
           WITH(recvmmsg, ours, 3, MSG_WAITALL));
    for (; time_left(); work(30000)) {
        CHECK(recv(ours, got, SIZE, MSG_WAITALL) == SIZE && are_next(got, SIZE));
        struct parts parts[BATCH] = {split(got, SIZE)}, before = parts[0];
        struct msghdr message = {.msg_iov = parts[0].v, .msg_iovlen = 3};
        CHECK(recvmsg(ours, &message, MSG_WAITALL) == SIZE && are_next(got, SIZE));
        CHECK(memcmp(before.v, parts[0].v, sizeof before) == 0 && message.msg_iovlen == 3);
        struct mmsghdr batch[BATCH];
        split_batch(got, parts, batch);
        CHECK(recvmmsg(ours, batch, BATCH, MSG_WAITALL, NULL) == BATCH && are_full(batch));
        CHECK(are_next(got, SIZE));
    }
}

static void unix_receives(void)
{
    connect_unix(SOCK_STREAM);
    receive_all(0);
}

static void tcp_receives(void)
{
    connect_tcp();
    receive_all(1);
}

static void peeks(void)
{
    connect_tcp();
    // The peer sends on request only, as a peek cannot open a window that has closed.
    if (!fork_helper()) {
        CHECK(setsockopt(theirs, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
        for (unsigned i = 0; i % 5 || read(theirs, got, 1) == 1; i++, usleep(20))
            send(theirs, next_bytes(1000), 1000, 0);
        _exit(0);
    }
    ENDURE(WITH(recvfrom, ours, 3, MSG_WAITALL | MSG_PEEK), ON(read, ours), ON(write, ours));
    for (; time_left(); work(3000)) {
        CHECK(write(ours, "", 1) == 1);
        CHECK(recv(ours, got, 5000, MSG_WAITALL | MSG_PEEK) == 5000 && are_next(got, 5000));
        CHECK(read(ours, got, 5000) == 5000);
    }
}

union one_descriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

// On each request, SIZE bytes and then one that brings a descriptor.
static void start_passer(bool waits_between)
{
    if (fork_helper())
        return;
    union one_descriptor control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &theirs, sizeof theirs);
    while (read(theirs, got, 1) == 1 && write(theirs, next_bytes(SIZE), SIZE) == SIZE &&
           (!waits_between || read(theirs, got, 1) == 1)) {
        struct iovec part = {next_bytes(1), 1};
        sendmsg(theirs, &(struct msghdr){NULL, 0, &part, 1, &control, sizeof control, 0}, 0);
    }
    _exit(0);
}

// Returns the count, and adds to `descriptors`.
static size_t receive_with_room(size_t size, int *descriptors)
{
    union one_descriptor control;
    struct msghdr message = {NULL, 0, &(struct iovec){got, size}, 1, &control, sizeof control, 0};
    ssize_t count = recvmsg(ours, &message, MSG_WAITALL);
    CHECK(count > 0 && !message.msg_flags && are_next(got, (size_t)count));
    if (message.msg_controllen) {
        int passed;
        memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
        CHECK(close(passed) == 0);
        ++*descriptors;
    }
    return (size_t)count;
}

static void room_for_descriptors(void)
{
    connect_unix(SOCK_STREAM);
    start_passer(true);
    ENDURE(WITH(recvmsg, ours, 2, MSG_WAITALL), ON(write, ours), ANY(close));
    for (int descriptors = 0; time_left(); descriptors = 0, work(30000)) {
        CHECK(write(ours, "", 1) == 1 && receive_with_room(SIZE, &descriptors) == SIZE);
        CHECK(write(ours, "", 1) == 1 && receive_with_room(SIZE, &descriptors) == 1);
        CHECK(descriptors == 1);
    }
}

// A descriptor ends a receive by itself, so any count will do, but none may be lost.
static void descriptors_midway(void)
{
    connect_unix(SOCK_STREAM);
    start_passer(false);
    ENDURE(WITH(recvmsg, ours, 2, MSG_WAITALL), ON(write, ours), ANY(close));
    for (int descriptors = 0; time_left(); descriptors = 0, work(30000)) {
        CHECK(write(ours, "", 1) == 1);
        for (size_t size = 0; size <= SIZE;)
            size += receive_with_room(LONGEST, &descriptors);
        CHECK(descriptors == 1);
    }
}

static void read_at_least(ssize_t least)
{
    start_sender(7, 20);
    ENDURE(ON(read, ours), ON(readv, ours));
    for (int round = 0; time_left(); work(3000)) {
        struct parts parts = split(got, 60);
        ssize_t size = round++ % 2 ? read(ours, got, 60) : readv(ours, parts.v, 3);
        CHECK(size >= least && are_next(got, (size_t)size));
    }
}

static void low_water_mark(void)
{
    connect_unix(SOCK_STREAM);
    set_option(ours, SO_RCVLOWAT, 50);
    read_at_least(50);
}

static void connect_terminal(void)
{
    struct termios modes = {0};
    cfmakeraw(&modes);
    modes.c_cflag |= CREAD;
    modes.c_cc[VMIN] = 50;
    CHECK(openpty(&theirs, &ours, NULL, &modes, NULL) == 0);
}

static void terminal_reads(void)
{
    connect_terminal();
    read_at_least(50);
}

static void datagram_batches(void)
{
    connect_unix(SOCK_DGRAM);
    start_sender(100, 20);
    ENDURE(WITH(recvmmsg, ours, 3, 0));
    for (; time_left(); work(3000)) {
        struct parts parts[BATCH];
        struct mmsghdr batch[BATCH];
        split_batch(got, parts, batch);
        CHECK(recvmmsg(ours, batch, BATCH, 0, NULL) == BATCH);
        for (size_t i = 0; i < BATCH; i++)
            CHECK(batch[i].msg_len == 100 && are_next(parts[i].v[0].iov_base, 100));
    }
}

static int pattern_file(void)
{
    int file = memfd_create("pattern", 0);
    CHECK(write(file, pattern, sizeof pattern) == sizeof pattern);
    return file;
}

static void write_each_way(size_t size)
{
    CHECK(write(ours, next_bytes(size), size) == (ssize_t)size);
    CHECK(writev(ours, split(next_bytes(size), size).v, 3) == (ssize_t)size);
    CHECK(pwritev2(ours, split(next_bytes(size), size).v, 3, -1, 0) == (ssize_t)size);
}

static void write_all(size_t size)
{
    pid_t checker = start_checker();
    ENDURE(ON(write, ours), ON(writev, ours), WITH(pwritev2, ours, 5, 0), ON(close, ours));
    for (; time_left(); work(30000))
        write_each_way(size);
    close(ours);
    expect_exit(checker, 0);
}

static void pipe_writes(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    theirs = ends[0], ours = ends[1];
    write_all(SIZE);
}

static void terminal_writes(void)
{
    connect_terminal();
    write_all(SIZE / 10);
}

static void send_all(void)
{
    pid_t checker = start_checker();
    int file = pattern_file(), relay[2];
    CHECK(pipe(relay) == 0 && fcntl(relay[0], F_SETPIPE_SZ, LONGEST) > 0);
    ENDURE(ON(write, ours), ON(writev, ours), WITH(pwritev2, ours, 5, 0), ON(close, ours),
           WITH(sendto, ours, 3, 0), WITH(sendmsg, ours, 2, 0), WITH(sendmmsg, ours, 3, 0),
           WITH(sendfile, ours, 1, (unsigned)file), ON(write, relay[1]),
           WITH(splice, relay[0], 5, 0));
    for (; time_left(); work(30000)) {
        write_each_way(SIZE);
        CHECK(send(ours, next_bytes(SIZE), SIZE, 0) == SIZE);
        struct parts parts[BATCH] = {split(next_bytes(SIZE), SIZE)};
        CHECK(sendmsg(ours, &(struct msghdr){.msg_iov = parts[0].v, .msg_iovlen = 3}, 0) == SIZE);
        struct mmsghdr batch[BATCH];
        split_batch(next_bytes(SIZE), parts, batch);
        CHECK(sendmmsg(ours, batch, BATCH, 0) == BATCH && are_full(batch));
        CHECK(sendfile(ours, file, &(off_t){next_bytes(SIZE) - pattern}, SIZE) == SIZE);
        CHECK(write(relay[1], next_bytes(SIZE), SIZE) == SIZE);
        CHECK(splice(relay[0], NULL, ours, NULL, LONGEST, 0) == SIZE);
    }
    close(ours);
    expect_exit(checker, 0);
}

static void unix_sends(void)
{
    connect_unix(SOCK_STREAM);
    send_all();
}

static void tcp_sends(void)
{
    connect_tcp();
    send_all();
}

static void file_copies(void)
{
    int source = pattern_file(), target = memfd_create("copy", 0);
    ENDURE(WITH(sendfile, target, 1, (unsigned)source), WITH(copy_file_range, source, 5, 0),
           ON(lseek, target), ON(pread64, target));
    for (; time_left(); work(30000)) {
        off_t first = next_bytes(SIZE / 2) - pattern, second = next_bytes(SIZE / 2) - pattern;
        CHECK(lseek(target, 0, SEEK_SET) == 0);
        CHECK(sendfile(target, source, &(off_t){first}, SIZE / 2) == SIZE / 2);
        CHECK(copy_file_range(source, &second, target, NULL, SIZE / 2, 0) == SIZE / 2);
        CHECK(pread(target, got, LONGEST, 0) == SIZE && memcmp(got, pattern + first, SIZE) == 0);
    }
}

// Long enough that starting again at each stop would never end.
static void endless_reads(void)
{
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
    ENDURE(ON(read, zero), ON(readv, random), ON(pread64, zero), ANY(getrandom));
    for (; time_left(); work(30000)) {
        CHECK(getrandom(got, LONGEST, 0) == LONGEST);
        CHECK(read(zero, got, LONGEST) == LONGEST);
        CHECK(!got[0] && memcmp(got, got + 1, LONGEST - 1) == 0);
        CHECK(readv(random, split(got, SIZE).v, 3) == SIZE && pread(zero, got, SIZE, 0) == SIZE);
    }
}

static void event_batches(void)
{
    aio_context_t context = 0;
    CHECK(syscall(SYS_io_setup, BATCH, &context) == 0);
    struct iocb requests[BATCH], *list[BATCH];
    for (unsigned i = 0; i < BATCH; i++) {
        requests[i] = (struct iocb){i, .aio_lio_opcode = IOCB_CMD_POLL, .aio_buf = POLLIN,
                                    .aio_fildes = (unsigned)timerfd_create(CLOCK_MONOTONIC, 0)};
        list[i] = &requests[i];
    }
    ENDURE(ANY(timerfd_settime), ANY(io_submit), ANY(io_getevents));
    for (; time_left(); work(3000)) {
        for (long i = 0; i < BATCH; i++) {
            struct itimerspec when = {.it_value = {0, 1 + i * 100000}};
            CHECK(timerfd_settime((int)requests[i].aio_fildes, 0, &when, NULL) == 0);
        }
        struct io_event events[BATCH] = {0};
        CHECK(syscall(SYS_io_submit, context, BATCH, list) == BATCH);
        CHECK(syscall(SYS_io_getevents, context, BATCH, BATCH, events, NULL) == BATCH);
        unsigned seen = 0;
        for (size_t i = 0; i < BATCH; i++)
            seen |= 1U << events[i].data;
        CHECK(seen == (1 << BATCH) - 1);
    }
}

// The rest end short by themselves. The program must learn why, and get no SIGPIPE.

static void leave_after_a_while(void (*farewell)(void))
{
    if (!fork_helper()) {
        close(ours);
        farewell();
        _exit(0);
    }
    close(theirs);
}

static void send_some_and_reset(void)
{
    CHECK(write(theirs, pattern, 1000) == 1000);
    usleep(1000);
    struct linger reset = {1, 0};
    CHECK(setsockopt(theirs, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0);
}

static void read_some(void)
{
    CHECK(read(theirs, got, 1000) > 0);
    usleep(1000);
}

static void broken_connections(void)
{
    // Here the signals come from the children's exits.
    signal(SIGCHLD, SIG_IGN);
    for (; time_left(); work(30000)) {
        connect_tcp();
        leave_after_a_while(send_some_and_reset);
        ssize_t size = recv(ours, got, SIZE, MSG_WAITALL);
        CHECK(size == 1000 || has_hardship("no_borrowing"));
        CHECK((size < 0 || recv(ours, got, SIZE, MSG_WAITALL) < 0) && errno == ECONNRESET);
        close(ours);
        connect_unix(SOCK_STREAM);
        leave_after_a_while(read_some);
        size = write(ours, pattern, LONGEST);
        CHECK(size > 0 && size < LONGEST);
        close(ours);
    }
}

static void stalled_peer(void)
{
    connect_unix(SOCK_STREAM);
    struct timeval timeout = {0, 4000};
    CHECK(setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    ENDURE(ON(write, theirs), WITH(recvfrom, ours, 3, MSG_WAITALL));
    for (; time_left(); work(30000))
        CHECK(write(theirs, pattern, 10) == 10 && recv(ours, got, SIZE, MSG_WAITALL) == 10);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"unix_receives", unix_receives},
        {"tcp_receives", tcp_receives},
        {"peeks", peeks},
        {"room_for_descriptors", room_for_descriptors},
        {"descriptors_midway", descriptors_midway},
        {"low_water_mark", low_water_mark},
        {"terminal_reads", terminal_reads},
        {"datagram_batches", datagram_batches},
        {"pipe_writes", pipe_writes},
        {"terminal_writes", terminal_writes},
        {"unix_sends", unix_sends},
        {"tcp_sends", tcp_sends},
        {"file_copies", file_copies},
        {"endless_reads", endless_reads},
        {"event_batches", event_batches},
        {"broken_connections", broken_connections},
        {"stalled_peer", stalled_peer},
        {0},
    };
    make_pattern();
    return run_named(cases, argc, argv);
}
