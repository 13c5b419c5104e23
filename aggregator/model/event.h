// The few events that every source emits, in time order. Nothing downstream knows which source it
// was, so a replayed recording runs the code that live hardware runs.
#pragma once

#include "elf/image.h"

#include <sys/types.h>

// Laid out as the kernel's perf_branch_entry, so stacks are read in place.
struct branch {
    run_addr from, to;
    uint64_t flags;
};

enum {
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_ABORTED = 1 << 3,
    BRANCH_SPECULATION = 3 << 24,
    BRANCH_WRONG_PATH = 1 << 24, // a value of BRANCH_SPECULATION
    BRANCH_RIGHT_PATH = 2 << 24, // another
};

// The same bit as in perf. Only SPE reports such branches.
#define BRANCH_NOT_TAKEN (UINT64_C(1) << 33)

// As the kernel gives it: the sampled address, then return addresses, among markers of the mode.
struct call_chain {
    bool is_present; // even if it is empty
    bool is_exact;   // unwound at the very end of the branch stack, and not by frame pointers
    size_t count;
    const run_addr *addresses;
};

struct sample_event {
    pid_t thread;
    run_addr ip;
    bool has_branch_stack;
    size_t branch_count;
    const struct branch *branches; // newest first
    uint32_t weight;               // the executions that each branch stands for; 0 means one
    struct call_chain chain;
    uint32_t repeats;     // how often this very stack was observed; 0 means once
    bool is_continuation; // continues an earlier sample's window, and is not counted again
};

static inline uint64_t sample_observed(const struct sample_event *sample)
{
    return sample->repeats ?: 1;
}

// What each of its branches adds to a count.
static inline uint64_t sample_count(const struct sample_event *sample)
{
    return sample_observed(sample) * (sample->weight ?: 1);
}

// Owns the mappings of the kernel and its modules, as in perf's recordings.
#define KERNEL_PID (-1)
#define PATH_OF_KERNEL "vmlinux"
// Paths for code that the kernel generates.
#define PATH_OF_BPF_PROGRAM "[bpf]"
#define PATH_OF_TRAMPOLINE "[trampoline]"

// The kernel lists BPF's trampolines and dispatchers among its programs.
static inline const char *path_of_generated_code(bool listed_as_bpf, const char *symbol)
{
    return listed_as_bpf && strncmp(symbol, "bpf_prog_", strlen("bpf_prog_")) == 0
               ? PATH_OF_BPF_PROGRAM
               : PATH_OF_TRAMPOLINE;
}

// An executable mapping. It replaces whatever it overlaps.
struct map_event {
    run_addr start;
    uint64_t size;
    file_off offset;
    const char *path; // as the process sees it; also "//anon", "[vdso]" and the like
    // What the source knows of the file's identity; "" and 0 where it knows nothing.
    const char *build_id;
    uint64_t device, inode, generation;
    uint64_t wall_time; // when it was mapped, in CLOCK_REALTIME nanoseconds
    pid_t parent;       // of the process, from a source that sends no forks; else 0
    // For the kernel and its modules: what `offset` counts from, and the image if there is one.
    enum elf_origin origin;
    const struct elf_image *image;
};

enum event_kind {
    EVENT_SAMPLE,
    EVENT_MAP,
    EVENT_UNMAP, // only `start` and `size` of `map` are set
    EVENT_FORK,  // a new thread if `parent` equals `pid`, else a new process
    EVENT_EXEC,
    EVENT_EXIT,          // of one thread
    EVENT_FORGET,        // all that is known of `pid` is void; fresh maps may follow
    EVENT_MAPPINGS_LOST, // the same for every process
    EVENT_UNSURE,        // within a tracker only: the mappings of `pid` must be read again
    EVENT_COUNTER,       // adds to a named counter of the profile
};

// Pointers in an event are valid only during the call that delivers it.
struct event {
    enum event_kind kind;
    pid_t pid;     // 0 for a process outside our pid namespace
    uint64_t time; // CLOCK_MONOTONIC if live; 0 if not known
    union {
        struct sample_event sample;
        struct map_event map;
        pid_t parent;
        struct {
            const char *name;
            uint64_t amount;
        } counter;
    };
};

struct event_sink {
    void (*receive)(void *context, const struct event *event);
    void *context;
};

static inline void event_emit(const struct event_sink *sink, const struct event *event)
{
    sink->receive(sink->context, event);
}

static inline void event_emit_counter(const struct event_sink *sink, const char *name,
                                      uint64_t amount)
{
    event_emit(sink, &(struct event){.kind = EVENT_COUNTER, .counter = {name, amount}});
}
