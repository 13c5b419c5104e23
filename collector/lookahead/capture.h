// What came of one try at a window.
#pragma once

#include "collector/lookahead/history.h"
#include "collector/lookahead/mending/mend.h"
#include "collector/lookahead/target/layout.h"

// Why a running thread gave no window.
enum skip {
    SKIP_NONE,
    SKIP_NOT_RUNNING,    // it slept or ended after it was picked
    SKIP_IN_SYSTEM_CALL, // the moment fell in the kernel, whose time counts for no code of its own
    SKIP_SIGNALLED,
    SKIP_TRACED, // by a debugger, say
    SKIP_NOT_PERMITTED,
    SKIP_32_BIT,
    SKIP_LEAK_CHECKER,
    SKIP_FILTERED_PARENT, // see parent.h
    SKIP_CODE_CHANGED,
    SKIP_SANDBOX_FAILED,
    SKIP_COUNT,
};

// An unbroken path. A window has more than one if the thread made another system call than the one
// that was foreseen.
struct piece {
    run_addr start;
    VECTOR(struct branch) branches; // newest first
    struct frame_registers registers;
    VECTOR(uint8_t) stack; // as in struct window
};

struct capture {
    struct task_id task;
    bool is_young;          // as in struct pick
    uint64_t stands_for_ns; // as in struct pick
    struct history history; // brought up to date
    pid_t parent;
    enum skip skip;
    enum mending mending;
    // Unless it was skipped:
    enum window_end end;
    uint64_t effort;
    uint32_t weight; // left for the caller to set
    uint32_t calls;  // system calls that the window crossed
    bool by_timer;   // and not by preemption
    VECTOR(struct piece) pieces;
    struct layout layout;

    uint32_t stops;
    uint64_t stopped_ns; // over all stops, each until the thread had a CPU again
    bool shared_cpu;     // we ran on the thread's CPU
    bool hold_lost;      // the calling thread must end; see hold.h
};

// Lets the thread go and gives up our priority, unless that has been done. A running thread is left
// to passage_let_go().
void capture_release(struct capture *capture, struct hold *hold);
// Frees the window, and keeps what says why and at what cost it was taken.
void capture_deinit(struct capture *capture);
