// Finds the threads of the program and all that it starts, and which of them are running. It reads
// /proc and nothing else, so it costs the program no time, and works where perf events are denied.
#pragma once

#include "base/u64_map.h"
#include "collector/lookahead/target/task.h"

struct running_thread {
    struct task_id id;
    // How much of the time that it wants a CPU it has had one of late, from 0 to 1; negative if
    // that is not known.
    double cpu_share;
};

typedef VECTOR(struct running_thread) running_list;

struct census {
    VECTOR(struct member) members;
    struct u64_map known;     // thread ids
    struct u64_map processes; // how many members each has
    struct u64_map strangers; // children of ours that are not the program's
    size_t next_idle;
    uint64_t pass;
};

// `program` is a child of our main thread. So will its orphans be, if we are a subreaper; any other
// child that we have now is left out, and so are sandboxes.
void census_init(struct census *census, pid_t program);
void census_deinit(struct census *census);

// Appends the threads that are running now. Those that have been idle for a while are looked at in
// turns, so in a program with very many threads one that wakes is found some passes later.
void census_pass(struct census *census, running_list *running);
