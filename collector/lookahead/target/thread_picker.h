// Finds the threads of the target, and picks those to sample. It reads
// /proc and nothing else, so it costs the program no time, and works where perf events are denied.
#pragma once

#include "collector/process/target.h"

struct pick {
    struct task_id task;
    uint64_t stands_for_ns; // of the thread's CPU time
    double cpu_share;       // that it gets when it wants a CPU
    bool is_young;          // so it may be gone at any moment
};

typedef VECTOR(struct pick) pick_list;

enum load {
    LOAD_LIGHT,
    // Half the CPUs are busy, so the spare ones may be their hyperthreads. A virtual machine need
    // not say whether they are.
    LOAD_HALF,
    LOAD_FULL, // no CPU is spare
};

struct thread_picker {
    const struct target *target;
    VECTOR(struct member) members;
    struct u64_map known;     // thread ids
    struct u64_map processes; // how many members each has
    struct u64_map strangers; // processes that we come across and leave alone
    size_t next_idle;
    uint64_t pass, passed_at, period_ns, seed;
    size_t cpus;       // that we may use
    size_t runnable;   // threads, in the last pass
    size_t newcomers;  // threads that the last pass saw for the first time
    double fair_share; // of a CPU, for each runnable thread
    enum load load;    // as the last pass found it
};

// A command is a child of our main thread. So will its orphans be, if we are a subreaper; any other
// child that we have now is left out, and so are sandboxes.
void thread_picker_init(struct thread_picker *picker, const struct target *target);
void thread_picker_deinit(struct thread_picker *picker);

// Adds to `picks`, in no set order, each thread with a chance that equals its share of a CPU. Those
// that have been idle for a while are looked at in turns, so in a program with very many threads
// one that wakes is found some passes later. Over time, a thread's picks stand for just the CPU
// time that it has used, however seldom it was looked at.
void thread_picker_pass(struct thread_picker *picker, pick_list *picks);
