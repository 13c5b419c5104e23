// Takes the place of helper.c in a build without the BPF toolchain.
#include "bpf/helper.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct error *bpf_helper_open(struct bpf_scope scope, enum bpf_hooks hooks, bpf_receiver *receive,
                              void *context, struct bpf_helper **helper)
{
    return error_new("this p2b was built without the BPF helper (P2B_BPF=OFF)");
}

// Nothing can be opened, so nothing else can be called.
#define UNREACHABLE(declaration)                                                                   \
    declaration                                                                                    \
    {                                                                                              \
        abort();                                                                                   \
    }

UNREACHABLE(void bpf_helper_close(struct bpf_helper *helper))
UNREACHABLE(void bpf_helper_follow(struct bpf_helper *helper, pid_t pid))
UNREACHABLE(int bpf_helper_fd(const struct bpf_helper *helper))
UNREACHABLE(uint64_t bpf_helper_consume(struct bpf_helper *helper))
UNREACHABLE(bool bpf_helper_snapshot(struct bpf_helper *helper, pid_t thread, bpf_receiver *receive,
                                     void *context))
