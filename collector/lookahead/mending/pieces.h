// Finishes a read or a write by reruns, one unbroken piece of its buffers at a time. For a call
// that takes its buffers from a structure, one is put on the thread's spare stack for the while.
#pragma once

#include "collector/lookahead/mending/buffers.h"
#include "collector/lookahead/mending/stream.h"

#include <sys/socket.h>

// How the arguments after the descriptor give the buffers.
enum buffer_form {
    FORM_FLAT,
    FORM_VECTOR,
    FORM_MESSAGE,
    FORM_BATCH, // one of its messages
};

struct transfer {
    enum buffer_form form;
    struct buffers buffers;
    struct msghdr header; // of a message, as the call left it
    uint64_t done, goal;  // bytes
};

// Reads `header` and `buffers` from a struct msghdr.
bool transfer_read_message(struct transfer *transfer, pid_t thread, run_addr address);
// Moves bytes until `done` reaches `goal` or the stream ends. Except in a batch, `done` also
// becomes the result of the thread's call.
void pieces_move(struct stream *stream, struct transfer *transfer);
