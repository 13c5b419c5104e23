// A loop that waits for another thread never ends on our frozen copy of memory, and would fill the
// window with branches that the real thread does not take.
#include "collector/lookahead/engine/engine.h"

#include <string.h>

enum {
    LONGEST_LOOP = 8, // taken branches
    FEWEST_REPEATS = 32,
    MOST_COUNTERS = 2, // one counter may show both in memory and in a register
    OWN_FRAMES = 4096, // bytes above the stack pointer
};

// One time round a loop: what it read, and the registers afterwards.
struct round {
    struct watch watch;
    uint64_t registers[REGISTER_WORDS];
};

// How many of the last branches each repeat the one `period` before.
static uint32_t repeats(const struct window *window, uint32_t period)
{
    uint32_t at = window->count;
    while (at > period && memcmp(&window->branches[at - 1], &window->branches[at - 1 - period],
                                 sizeof *window->branches) == 0)
        at--;
    return window->count - at;
}

static bool go_round(struct cpu *cpu, struct memory *memory, const struct window *window,
                     uint32_t period, struct round *round)
{
    struct taken_branch taken[LONGEST_LOOP];
    uint32_t count = 0;
    round->watch.count = 0;
    memory_watch(memory, &round->watch);
    struct window_limits limits = {.depth = period};
    cpu_run(cpu, &limits, taken, &count);
    memory_watch(memory, NULL);
    cpu_read_registers(cpu, round->registers);
    return count == period && round->watch.count <= WATCH_LIMIT &&
           memcmp(taken, &window->branches[window->count - period], period * sizeof *taken) == 0;
}

// How many counters a word amounts to: 0 if unchanged, 1 if it moved by one, and else too many.
static unsigned change(uint64_t before, uint64_t after)
{
    uint32_t step = (uint32_t)(after - before);
    if (before == after)
        return 0;
    return step == 1 || step == UINT32_MAX ? 1 : MOST_COUNTERS + 1;
}

// A spin loop changes nothing but counters, and reads the same places each time round, among them a
// word that another thread or process could change.
static bool is_waiting(const struct round *first, const struct round *second, run_addr stack,
                       bool has_other_threads)
{
    unsigned counters = 0;
    for (size_t i = 0; i < REGISTER_WORDS; i++)
        counters += change(first->registers[i], second->registers[i]);
    bool polls = false, polls_own_frame = false;
    for (uint32_t i = 0; i < first->watch.count; i++) {
        const struct watched_read *read = &first->watch.reads[i], *again = &second->watch.reads[i];
        if (i >= second->watch.count || read->address.v != again->address.v)
            return false;
        if (read->value != again->value)
            counters += change(read->value, again->value);
        else if (read->address.v - (stack.v - RED_ZONE_BYTES) < OWN_FRAMES)
            polls_own_frame |= has_other_threads;
        else
            polls |= has_other_threads || read->shared;
    }
    // Unchanging words on the thread's own stack are mostly its local variables.
    return (polls && counters <= MOST_COUNTERS) || (polls_own_frame && !counters);
}

void spin_cut(struct cpu *cpu, struct memory *memory, run_addr stack, bool has_other_threads,
              struct window *window)
{
    for (uint32_t period = 1; period <= LONGEST_LOOP && period < window->count; period++) {
        uint32_t repeated = repeats(window, period);
        if (repeated < FEWEST_REPEATS)
            continue;
        struct round first, second;
        if (go_round(cpu, memory, window, period, &first) &&
            go_round(cpu, memory, window, period, &second) &&
            is_waiting(&first, &second, stack, has_other_threads)) {
            // The other thread decides whether the loop runs at all, unless the window began in it.
            window->count = window->count - repeated - period ?: FEWEST_REPEATS;
            window->end = END_SPIN;
        }
        return;
    }
}
