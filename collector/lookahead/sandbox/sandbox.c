#include "collector/lookahead/sandbox/sandbox.h"

#include "base/clock.h"
#include "base/memory.h"
#include "collector/lookahead/engine/engine.h"
#include "collector/lookahead/sandbox/confine.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    // A page can be slow to come from disk, or never come from a file system that the held thread
    // itself serves.
    PATIENCE_SECONDS = 2,
    USUAL_BRANCHES = 32768,
};

// One byte, and room for one descriptor.
struct message {
    uint8_t request;
    struct iovec part;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void message_init(struct message *message, enum request request)
{
    *message = (struct message){(uint8_t)request, .part = {&message->request, 1}};
    message->header = (struct msghdr){.msg_iov = &message->part,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = sizeof message->control};
}

static uint8_t obey(struct engine *engine, struct exchange *exchange, struct message *message,
                    int *memory_fd)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(&message->header);
    switch (message->request) {
    case REQUEST_PREPARE:
        cleanup_close(memory_fd);
        *memory_fd = -1;
        if (control)
            memcpy(memory_fd, CMSG_DATA(control), sizeof *memory_fd);
        engine_prepare(engine, &exchange->view, *memory_fd);
        return 0;
    case REQUEST_RUN:
        engine_run(engine, &exchange->state, exchange->limits, &exchange->window);
        return 0;
    default:
        return !engine_verify(engine);
    }
}

// We were cloned from a process with threads, so no lock is safe to take, malloc's included.
static void serve(int socket, struct exchange *exchange)
{
    prctl(PR_SET_NAME, "p2b-sandbox");
    memset(exchange->window.branches, 0, USUAL_BRANCHES * sizeof(struct taken_branch));
    struct engine engine;
    bool ready = engine_init(&engine) && confine_self(socket);
    uint8_t answer = ready ? 0 : (uint8_t)errno;
    for (int memory_fd = -1; write(socket, &answer, 1) == 1 && ready;) {
        struct message message;
        message_init(&message, REQUEST_RUN);
        if (recvmsg(socket, &message.header, 0) != 1)
            return;
        answer = obey(&engine, exchange, &message, &memory_fd);
    }
}

static bool await_answer(const struct sandbox *sandbox, uint8_t *answer)
{
    ssize_t got;
    do
        got = recv(sandbox->socket, answer, 1, 0);
    while (got < 0 && errno == EINTR);
    return got == 1;
}

struct error *sandbox_start(struct sandbox *sandbox)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    struct exchange *exchange = mmap(NULL, sizeof *exchange, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (exchange == MAP_FAILED)
        return error_errno(errno, "cannot map memory for the sandbox");
    // A fork with no exit signal.
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0) {
        serve(theirs, exchange);
        syscall(SYS_exit_group, 0);
    }
    if (pid < 0) {
        struct error *error = error_errno(errno, "cannot fork the sandbox");
        munmap(exchange, sizeof *exchange);
        return error;
    }
    madvise(exchange, sizeof *exchange, MADV_DONTFORK);
    close(take_fd(&theirs));
    *sandbox = (struct sandbox){pid, take_fd(&ours), exchange};
    uint8_t code = ECHILD;
    if (await_answer(sandbox, &code) && !code)
        return NULL;
    sandbox_stop(sandbox);
    return error_errno(code, "cannot set up the sandbox, which needs seccomp and 128 MiB of "
                             "address space");
}

void sandbox_stop(struct sandbox *sandbox)
{
    if (!sandbox->pid)
        return;
    kill(sandbox->pid, SIGKILL);
    waitpid(sandbox->pid, NULL, __WALL);
    close(sandbox->socket);
    munmap(sandbox->exchange, sizeof *sandbox->exchange);
    *sandbox = (struct sandbox){0};
}

// A request that cannot be sent shows as an answer that does not come.
void sandbox_ask(const struct sandbox *sandbox, enum request request)
{
    send(sandbox->socket, &(uint8_t){(uint8_t)request}, 1, MSG_NOSIGNAL);
}

void sandbox_prepare(struct sandbox *sandbox, int memory_fd)
{
    struct message message;
    message_init(&message, REQUEST_PREPARE);
    struct cmsghdr control = {CMSG_LEN(sizeof memory_fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(message.control, &control, sizeof control);
    memcpy(message.control + CMSG_LEN(0), &memory_fd, sizeof memory_fd);
    sendmsg(sandbox->socket, &message.header, MSG_NOSIGNAL);
}

bool sandbox_ends_by(const struct sandbox *sandbox, uint64_t deadline)
{
    uint64_t now = monotonic_ns();
    struct timespec left = timespec_of(deadline > now ? deadline - now : 0);
    return ppoll(&(struct pollfd){.fd = sandbox->socket, .events = POLLIN}, 1, &left, NULL) > 0;
}

enum sandbox_answer sandbox_await(const struct sandbox *sandbox)
{
    uint8_t is_stale;
    if (!await_answer(sandbox, &is_stale))
        return SANDBOX_FAILED;
    return is_stale ? SANDBOX_STALE : SANDBOX_DONE;
}
