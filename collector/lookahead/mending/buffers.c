#include "collector/lookahead/mending/buffers.h"

#include "base/clock.h"

#include <sys/param.h>

uint64_t remote_read_timeout(pid_t thread, run_addr address)
{
    struct timespec timeout;
    if (!address.v || !remote_read(thread, address, &timeout, sizeof timeout) ||
        (uint64_t)timeout.tv_sec > INT_MAX)
        return UINT64_MAX;
    return timespec_ns(timeout);
}

static void add_up(struct buffers *buffers)
{
    buffers->total = 0;
    for (size_t i = 0; i < buffers->count; i++)
        buffers->total += MIN(buffers->parts[i].iov_len, LONGEST_TRANSFER - buffers->total);
}

void buffers_set_flat(struct buffers *buffers, run_addr address, uint64_t size)
{
    buffers->parts[0] = (struct iovec){(void *)address.v, size};
    buffers->count = 1;
    add_up(buffers);
}

bool buffers_read_vector(struct buffers *buffers, pid_t thread, run_addr array, uint64_t count)
{
    if (count > IOV_MAX ||
        !remote_read(thread, array, buffers->parts, count * sizeof(struct iovec)))
        return false;
    buffers->count = count;
    add_up(buffers);
    return true;
}

struct iovec buffers_piece(const struct buffers *buffers, uint64_t from, uint64_t to)
{
    uint64_t wanted = to - from;
    for (size_t i = 0; i < buffers->count; from -= buffers->parts[i++].iov_len) {
        const struct iovec *part = &buffers->parts[i];
        if (from >= part->iov_len)
            continue;
        return (struct iovec){(void *)((uintptr_t)part->iov_base + from),
                              MIN(part->iov_len - from, wanted)};
    }
    return (struct iovec){0};
}

bool buffers_read(const struct buffers *buffers, pid_t thread, void *bytes, size_t size)
{
    return process_vm_readv(thread, &(struct iovec){bytes, size}, 1, buffers->parts, buffers->count,
                            0) == (ssize_t)size;
}

bool buffers_write(const struct buffers *buffers, pid_t thread, const void *bytes, size_t size)
{
    return process_vm_writev(thread, &(struct iovec){(void *)bytes, size}, 1, buffers->parts,
                             buffers->count, 0) == (ssize_t)size;
}
