#include "collector/lookahead/engine/spin.h"

#include <string.h>

enum {
    LONGEST_LOOP = 8, // taken branches
    FEWEST_ROUNDS = 4,
    RED_ZONE = 128,
    OWN_FRAMES = 4096, // bytes above the stack pointer
};

static bool same_branch(const struct taken_branch *a, const struct taken_branch *b)
{
    return a->from.v == b->from.v && a->to.v == b->to.v;
}

// How many of the last branches each repeat the one `period` before.
static uint32_t repeats(const struct window *window, uint32_t period)
{
    uint32_t at = window->count;
    while (at > period &&
           same_branch(&window->branches[at - 1], &window->branches[at - 1 - period]))
        at--;
    return window->count - at;
}

static bool watch_one_round(struct cpu *cpu, struct memory *memory, const struct window *window,
                            uint32_t period, struct watch *watch)
{
    struct taken_branch round[LONGEST_LOOP];
    uint32_t count = 0;
    memory_watch(memory, watch);
    cpu_run(cpu, (struct window_limits){.depth = period}, round, &count);
    memory_watch(memory, NULL);
    return count == period && watch->count <= WATCH_LIMIT &&
           memcmp(round, &window->branches[window->count - period], period * sizeof *round) == 0;
}

// A loop that works walks through memory. One that waits reads the same places each time, among
// them a word that someone else could change and that it does not change itself.
static bool is_waiting(struct cpu *cpu, struct memory *memory, const struct thread_state *before,
                       bool has_other_threads, const struct window *window, uint32_t period)
{
    struct watch first = {0}, second = {0};
    if (!watch_one_round(cpu, memory, window, period, &first) ||
        !watch_one_round(cpu, memory, window, period, &second) || first.count != second.count)
        return false;
    struct thread_state after;
    after.general = before->general;
    cpu_save(cpu, &after);
    bool stands_still = memcmp(&after.general, &before->general, sizeof after.general) == 0;
    bool polls = false, polls_own_frame = false;
    for (uint32_t i = 0; i < first.count; i++) {
        const struct watched_read *read = &first.reads[i];
        if (read->address.v != second.reads[i].address.v)
            return false;
        if (read->value != second.reads[i].value)
            stands_still = false;
        else if (read->address.v - (thread_state_stack(before).v - RED_ZONE) < OWN_FRAMES)
            polls_own_frame |= has_other_threads;
        else
            polls |= has_other_threads || read->shared;
    }
    // Unchanging words on the thread's own stack are mostly its local variables.
    return polls || (polls_own_frame && stands_still);
}

void spin_cut(struct cpu *cpu, struct memory *memory, const struct thread_state *state,
              bool has_other_threads, struct window *window)
{
    for (uint32_t period = 1; period <= LONGEST_LOOP && period < window->count; period++) {
        uint32_t repeated = repeats(window, period);
        if (repeated < FEWEST_ROUNDS * LONGEST_LOOP)
            continue;
        if (is_waiting(cpu, memory, state, has_other_threads, window, period)) {
            // Whether it goes round even once is up to the other thread.
            window->count -= repeated + period;
            window->end = END_SPIN;
        }
        return;
    }
}
