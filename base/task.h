// What /proc says of one thread.
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task_id {
    pid_t process, thread;
};

#define TASK_PATH "/proc/%d/task/%d"

struct task_status {
    char state;        // 'R' if it runs or waits for a CPU
    long threads;      // in its process
    uint64_t born;     // start time; tells threads with a reused ID apart
    uint64_t activity; // changes when it uses CPU time or faults
    int cpu;           // where it last ran
    int exit_signal;
    pid_t parent;
    bool is_kernel_thread;
};

// False if the thread is gone.
bool task_read_status(struct task_id task, struct task_status *status);

static inline bool task_has_ended(const struct task_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

// Nanoseconds on a CPU and waiting for one; zeros where the kernel does not count them.
struct task_times {
    uint64_t running, waiting;
    uint64_t turns; // times that it has been given a CPU
};

struct task_times task_read_times(struct task_id task);

// A thread's signal state. The masks are sets of signal_bit().
struct task_signals {
    uint64_t own, shared; // pending for the thread and for its process, and not blocked
    uint64_t blocked;
    uint64_t ignored; // by choice or by default
    uint64_t handled;
    uid_t owner;          // its real user, who may signal it
    long seccomp_filters; // 1 for any number before Linux 5.9
    bool is_running;
    uint64_t sleeps, preemptions; // voluntary and involuntary context switches
};

static inline uint64_t signal_bit(int signal)
{
    return signal ? UINT64_C(1) << (signal - 1) : 0;
}

// False if the thread is gone.
bool task_read_signals(struct task_id task, struct task_signals *signals);
// Whether a pending signal would interrupt a blocking call even if the thread were not traced.
// `in_hand` is a signal that the thread has already dequeued, or 0.
bool task_has_signal(struct task_id task, int in_hand);
// Whether another thread of its process has stopped for job control.
bool task_group_is_stopping(struct task_id task);

typedef VECTOR(pid_t) pid_list;

// These append.
void task_list_processes(pid_list *processes);
void task_list_threads(pid_t process, pid_list *threads);
// False if the kernel has no /proc/PID/task/TID/children.
bool task_list_children(struct task_id task, pid_list *children);

// The main thread; or another if that has exited, since its /proc files are then empty.
struct task_id task_alive_in(pid_t process);
// False once an exiting thread has released its memory, which precedes task_has_ended().
bool task_has_memory(struct task_id task);
// A read-only descriptor, or -1 with errno set. It takes the same right as tracing.
int task_open_memory(struct task_id task);
