// Loads the BPF program and reads its messages. Nothing stays in the kernel after we exit.
#pragma once

#include "base/error.h"
#include "bpf/messages.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bpf_helper;

enum bpf_hooks {
    BPF_HOOKS_ON_FUNCTIONS, // fentry/fexit on the calls that change mappings; often refused
    BPF_HOOKS_ON_ALL_CALLS, // tracepoints, which slow every system call on the machine
};

// The processes to follow, besides those given to bpf_helper_follow(). Children are followed too.
struct bpf_scope {
    bool all;
    int cgroup; // its directory, or -1
};

// `message` and its names are valid only during the call.
typedef void bpf_receiver(void *context, const struct bpf_message *message);

MUST_USE struct error *bpf_helper_open(struct bpf_scope scope, enum bpf_hooks hooks,
                                       bpf_receiver *receive, void *context,
                                       struct bpf_helper **helper);
void bpf_helper_close(struct bpf_helper *helper);

void bpf_helper_follow(struct bpf_helper *helper, pid_t pid);
// Readable while messages wait.
int bpf_helper_fd(const struct bpf_helper *helper);
// Passes on every message that was complete when it was called. Returns how many have been lost
// since the last call.
uint64_t bpf_helper_consume(struct bpf_helper *helper);

// Passes on a map message, with no pid or time, for each executable mapping that `thread` has now.
// False if there was none, as before Linux 6.1.
bool bpf_helper_snapshot(struct bpf_helper *helper, pid_t thread, bpf_receiver *receive,
                         void *context);
