#include "collector/lookahead/follow.h"

#include "collector/lookahead/engine/effort.h"
#include "collector/lookahead/refusal.h"
#include "collector/lookahead/target/passage.h"

#include <errno.h>

enum {
    CALL_LIMIT = 64, // in one window, as each costs two stops
};

enum skip follow_prepare(struct sandbox *sandbox, struct finding *finding)
{
    struct task_id task = finding->task;
    AUTO_CLOSE int memory = task_open_memory(task);
    if (memory < 0)
        return refusal_explain(task, errno);
    layout_deinit(&finding->layout);
    if (!layout_read(&finding->layout, task))
        return SKIP_NOT_RUNNING;
    if (layout_is_32_bit(&finding->layout))
        return SKIP_32_BIT;
    layout_describe(&finding->layout, &sandbox->exchange->view);
    return sandbox_prepare(sandbox, memory) ? SKIP_NONE : SKIP_SANDBOX_FAILED;
}

// False if its files of code are no longer those that the window's addresses refer to.
static bool update_view(struct sandbox *sandbox, const struct finding *finding)
{
    AUTO(layout_deinit) struct layout now = {0};
    if (!layout_read(&now, finding->task) || now.files_hash != finding->layout.files_hash)
        return false;
    layout_describe(&now, &sandbox->exchange->view);
    return true;
}

static enum skip compute_leg(struct sandbox *sandbox, struct finding *finding,
                             const struct thread_state *state, struct window_limits limits)
{
    struct exchange *exchange = sandbox->exchange;
    if (!thread_state_read_extended(&exchange->state, finding->task.thread))
        return SKIP_NOT_RUNNING;
    exchange->limits = limits;
    exchange->state.general = state->general;
    if (!sandbox_run(sandbox))
        return SKIP_SANDBOX_FAILED;
    if (exchange->window.end != END_UNREADABLE)
        return SKIP_NONE;
    // Mostly the heap has grown since we read the mappings. Before the stop, even an exec may have
    // come in between.
    exchange->view.has_spare_cpu = false;
    exchange->state.general = state->general;
    if (finding->calls && !update_view(sandbox, finding))
        return SKIP_NONE;
    enum skip skip = finding->calls ? SKIP_NONE : follow_prepare(sandbox, finding);
    return skip ?: sandbox_run(sandbox) ? SKIP_NONE : SKIP_SANDBOX_FAILED;
}

// Adds the leg to the last piece, oldest branch first, and takes it off `left`. False if it makes
// no sense.
static bool append_leg(struct finding *finding, const volatile struct window *leg,
                       struct window_limits *left)
{
    uint32_t count = leg->count, stack_size = leg->stack_size;
    uint64_t effort = leg->effort;
    finding->end = leg->end;
    if (count > left->depth || stack_size > STACK_COPY_LIMIT || (unsigned)finding->end >= END_COUNT)
        return false;
    struct piece *piece = &finding->pieces.items[finding->pieces.count - 1];
    vector_reserve(&piece->branches, piece->branches.count + count);
    for (uint32_t i = 0; i < count; i++) {
        const volatile struct taken_branch *taken = &leg->branches[i];
        vector_push(&piece->branches, (struct branch){{taken->from.v}, {taken->to.v}, 0});
    }
    piece->stack.count = 0;
    if (stack_size) {
        piece->registers = leg->registers;
        vector_reserve(&piece->stack, (size_t)stack_size);
        memcpy(piece->stack.items, (const void *)leg->stack, stack_size);
        piece->stack.count = stack_size;
    }
    effort += finding->end == END_SYSTEM_CALL ? EFFORT_PER_SYSTEM_CALL : 0;
    finding->effort += effort;
    left->depth -= count;
    if (finding->end == END_SYSTEM_CALL &&
        (!left->depth || (left->effort && effort >= left->effort)))
        finding->end = END_FULL_DEPTH;
    left->effort -= left->effort ? effort : 0;
    return true;
}

static void start_piece(struct finding *finding, const struct thread_state *state)
{
    vector_push(&finding->pieces, (struct piece){.start = thread_state_ip(state)});
}

// False if the window ends at the call that the last leg came to.
static bool cross_call(struct sandbox *sandbox, struct finding *finding, struct hold *hold,
                       struct thread_state *state)
{
    struct thread_state foreseen;
    foreseen.general = sandbox->exchange->state.general;
    thread_state_enter_call(&foreseen);
    struct system_call call;
    thread_state_system_call(&foreseen, &call);
    if (!passage_is_safe(&call) || passage_maps_code(&call))
        return false;
    if (finding->calls == CALL_LIMIT) {
        finding->end = END_LIMIT;
        return false;
    }
    enum passage passage = passage_make(hold, &foreseen, state, &finding->mending);
    if (passage == PASSAGE_FAILED)
        return false;
    thread_state_system_call(state, &call);
    if (passage_changes_mappings(&call) && !update_view(sandbox, finding))
        return false;
    finding->calls++;
    if (passage == PASSAGE_ELSEWHERE)
        start_piece(finding, state);
    return true;
}

static void put_newest_first(struct piece *piece)
{
    struct branch *branches = piece->branches.items;
    for (size_t low = 0, high = piece->branches.count; low + 1 < high; low++) {
        struct branch older = branches[low];
        branches[low] = branches[--high];
        branches[high] = older;
    }
}

enum skip follow_thread(struct sandbox *sandbox, struct finding *finding, struct hold *hold,
                        struct thread_state *state, struct window_limits limits)
{
    start_piece(finding, state);
    do {
        enum skip skip = compute_leg(sandbox, finding, state, limits);
        if (skip)
            return skip;
        if (!append_leg(finding, &sandbox->exchange->window, &limits))
            return SKIP_SANDBOX_FAILED;
    } while (finding->end == END_SYSTEM_CALL && cross_call(sandbox, finding, hold, state));
    vector_each (piece, &finding->pieces)
        put_newest_first(piece);
    return SKIP_NONE;
}

enum skip follow_verify(struct sandbox *sandbox, const struct finding *finding)
{
    bool valid;
    if (!sandbox_verify(sandbox, &valid))
        return SKIP_SANDBOX_FAILED;
    // The mappings were read before the stop, and an exec or a dlopen may have come in between.
    AUTO(layout_deinit) struct layout now = {0};
    bool exists = layout_read(&now, finding->task);
    if (!valid || (exists && now.files_hash != finding->layout.files_hash))
        return exists ? SKIP_CODE_CHANGED : SKIP_NOT_RUNNING;
    return SKIP_NONE;
}
