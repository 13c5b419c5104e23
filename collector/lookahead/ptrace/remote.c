#include "collector/lookahead/ptrace/remote.h"

#include <sys/uio.h>

bool remote_read(pid_t thread, run_addr address, void *bytes, size_t size)
{
    return process_vm_readv(thread, &(struct iovec){bytes, size}, 1,
                            &(struct iovec){(void *)address.v, size}, 1, 0) == (ssize_t)size;
}

bool remote_write(pid_t thread, run_addr address, const void *bytes, size_t size)
{
    return process_vm_writev(thread, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address.v, size}, 1, 0) == (ssize_t)size;
}
