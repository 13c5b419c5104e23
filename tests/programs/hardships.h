// What a torture case may have to endure besides being stopped. $HARDSHIPS names any of these:
//   numbers    a filter that kills on any call but the case's own, as systemd's SystemCallFilter=
//   arguments  one that also tests descriptors and flags, as OpenSSH's sandbox
//   signals    a stream of signals that the program ignores
//   slowly     makes that stream one that an emulator can keep up with
//   no_borrowing  only tells the case that pidfd_getfd is denied
#pragma once

#include "torture.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define OUR_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OUR_ARCHITECTURE AUDIT_ARCH_AARCH64
// The C library makes these of the newer calls.
#define SYS_poll SYS_ppoll
#define SYS_epoll_wait SYS_epoll_pwait
#endif

struct rule {
    unsigned number;
    unsigned tested; // a bit for each argument
    unsigned values[6];
};

#define ANY(call) {SYS_##call, 0, {0}}
#define ON(call, first)                                                                            \
    {                                                                                              \
        SYS_##call, 1,                                                                             \
        {                                                                                          \
            (unsigned)(first)                                                                      \
        }                                                                                          \
    }
#define WITH(call, first, index, value)                                                            \
    {                                                                                              \
        SYS_##call, 1 | 1 << (index),                                                              \
        {                                                                                          \
            (unsigned)(first), [index] = (value)                                                   \
        }                                                                                          \
    }

// From here on, the program makes only the calls that these rules allow, and those of run_named().
#define ENDURE(...)                                                                                \
    do {                                                                                           \
        const struct rule rules[] = {__VA_ARGS__, ON(write, 1),    ON(write, 2),                   \
                                     ANY(wait4),  ANY(exit_group), ANY(clock_gettime)};            \
        endure(rules, sizeof rules / sizeof *rules);                                               \
    } while (0)

static inline bool has_hardship(const char *name)
{
    const char *names = getenv("HARDSHIPS");
    return names && strstr(names, name);
}

// The child ends with its parent.
static inline pid_t fork_helper(void)
{
    pid_t parent = getpid(), child = fork();
    CHECK(child >= 0);
    if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(0);
    return child;
}

static inline void start_ignored_signals(void)
{
    pid_t target = getpid();
    signal(SIGUSR1, SIG_IGN);
    if (fork_helper())
        return;
    closefrom(0);
    for (unsigned i = 0; kill(target, i % 2 ? SIGWINCH : SIGUSR1) == 0; i++)
        usleep((50 + i % 7 * 50) * (has_hardship("slowly") ? 20 : 1));
    _exit(0);
}

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset))
#define SKIP_UNLESS(value, count)                                                                  \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, (unsigned char)(count)))
#define VERDICT(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))

static inline void install_filter(const struct rule *rules, size_t count, bool tests_arguments)
{
    struct sock_filter code[512], *at = code;
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        unsigned tested = tests_arguments ? rule->tested : 0;
        int left = 2 * __builtin_popcount(tested) + 1;
        *at++ = LOAD(offsetof(struct seccomp_data, arch));
        *at++ = SKIP_UNLESS(OUR_ARCHITECTURE, left + 2);
        *at++ = LOAD(offsetof(struct seccomp_data, nr));
        *at++ = SKIP_UNLESS(rule->number, left);
        for (unsigned i = 0; i < 6; i++) {
            if (!(tested >> i & 1))
                continue;
            left -= 2;
            *at++ = LOAD(offsetof(struct seccomp_data, args) + i * 8);
            *at++ = SKIP_UNLESS(rule->values[i], left);
        }
        *at++ = VERDICT(SECCOMP_RET_ALLOW);
    }
    *at++ = VERDICT(SECCOMP_RET_KILL_PROCESS);
    struct sock_fprog program = {(unsigned short)(at - code), code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static inline void endure(const struct rule *rules, size_t count)
{
    // A buffered stream would ask the kernel for memory.
    setvbuf(stdout, NULL, _IONBF, 0);
    if (has_hardship("signals"))
        start_ignored_signals();
    if (has_hardship("numbers") || has_hardship("arguments"))
        install_filter(rules, count, has_hardship("arguments"));
}
