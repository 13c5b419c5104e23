// What can be learned of a thread's file descriptor without changing anything about it.
#pragma once

#include "base/task.h"

#include <sys/stat.h>

enum file_kind {
    FILE_OTHER, // also if it is not open
    FILE_REGULAR,
    FILE_PIPE,
    FILE_SOCKET,
    FILE_TERMINAL,
    FILE_ENDLESS, // zeros or random bytes
};

struct descriptor {
    struct task_id task;
    int number;
    enum file_kind kind;
    struct stat status;
    int ours; // for the same file, or -1
};

struct descriptor descriptor_inspect(struct task_id task, uint64_t argument);
void descriptor_deinit(struct descriptor *descriptor);
#define AUTO_DESCRIPTOR AUTO(descriptor_deinit) struct descriptor

bool descriptor_blocks(const struct descriptor *descriptor);
// These set `ours`; false, with errno set, if they cannot. Borrowing uses pidfd_getfd, which shares
// the program's flags and which containers tend to forbid. Reopening goes through /proc, is for
// pipes and terminals, and gives a non-blocking descriptor.
bool descriptor_borrow(struct descriptor *descriptor);
bool descriptor_reopen(struct descriptor *descriptor, int access);

enum socket_kind {
    SOCKET_OTHER, // also if it is not a socket
    SOCKET_TCP,
    SOCKET_UNIX_STREAM,
    SOCKET_OTHER_STREAM,
};

// The rest tell more once the socket is borrowed.
enum socket_kind socket_kind_of(const struct descriptor *socket);
int socket_option(const struct descriptor *socket, int option, int fallback);
// SO_RCVTIMEO or SO_SNDTIMEO in nanoseconds; UINT64_MAX if there is none that we know of.
uint64_t socket_timeout(const struct descriptor *socket, int option);
// Whether the connection has broken. Leaves the pending error for the program's next call.
bool socket_has_failed(const struct descriptor *socket);
