#include "collector/lookahead/follow.h"

#include "collector/lookahead/parent.h"
#include "collector/lookahead/refusal.h"
#include "collector/lookahead/target/passage.h"
#include "collector/lookahead/window/effort.h"

#include <errno.h>

enum {
    CALL_LIMIT = 64, // in one window, as each costs two stops
    CROSSING_NS = 80 * 1000,
};

// Lets the thread go if the sandbox takes too long, whatever it is doing.
static enum sandbox_answer await_step(struct sandbox *sandbox, struct capture *capture,
                                      struct hold *hold)
{
    if (hold->limit_ns && hold->state != HOLD_FREE && hold->state != HOLD_RUNNING &&
        !sandbox_ends_by(sandbox, hold_deadline(hold))) {
        sandbox->exchange->view.is_released = true;
        capture_release(capture, hold);
    }
    return sandbox_await(sandbox);
}

enum skip follow_prepare(struct sandbox *sandbox, struct capture *capture, struct hold *hold)
{
    struct task_id task = capture->task;
    AUTO_CLOSE int memory = task_open_memory(task);
    if (memory < 0)
        return refusal_explain(task, errno);
    layout_deinit(&capture->layout);
    if (!layout_read(&capture->layout, task))
        return SKIP_NOT_RUNNING;
    if (layout_is_32_bit(&capture->layout))
        return SKIP_32_BIT;
    layout_describe(&capture->layout, &sandbox->exchange->view);
    sandbox->exchange->view.is_released = false;
    sandbox_prepare(sandbox, memory);
    return await_step(sandbox, capture, hold) ? SKIP_SANDBOX_FAILED : SKIP_NONE;
}

// Reading the mappings is the one long step that cannot be cut short.
static bool has_time_for_mappings(const struct capture *capture, const struct hold *hold)
{
    return hold_has_time(hold, capture->layout.reading_ns);
}

// False if the process's executable files have changed since the window began.
static bool update_view(struct sandbox *sandbox, const struct capture *capture)
{
    AUTO(layout_deinit) struct layout now = {0};
    if (!layout_read(&now, capture->task) || now.files_hash != capture->layout.files_hash)
        return false;
    layout_describe(&now, &sandbox->exchange->view);
    return true;
}

static enum skip run_from(struct sandbox *sandbox, struct capture *capture, struct hold *hold,
                          const struct thread_state *state)
{
    sandbox->exchange->state.general = state->general;
    sandbox_ask(sandbox, REQUEST_RUN);
    return await_step(sandbox, capture, hold) ? SKIP_SANDBOX_FAILED : SKIP_NONE;
}

static enum skip compute_leg(struct sandbox *sandbox, struct capture *capture, struct hold *hold,
                             const struct thread_state *state, struct window_limits limits)
{
    struct exchange *exchange = sandbox->exchange;
    if (!thread_state_read_extended(&exchange->state, capture->task.thread))
        return SKIP_NOT_RUNNING;
    exchange->limits = limits;
    enum skip skip = run_from(sandbox, capture, hold, state);
    if (skip || exchange->window.end != END_UNREADABLE || !has_time_for_mappings(capture, hold))
        return skip;
    // Mostly the heap has grown since we read the mappings. Before the stop, even an exec may have
    // come in between.
    exchange->view.has_spare_cpu = false;
    if (capture->calls)
        return update_view(sandbox, capture) ? run_from(sandbox, capture, hold, state) : SKIP_NONE;
    return follow_prepare(sandbox, capture, hold) ?: run_from(sandbox, capture, hold, state);
}

// Adds the leg to the last piece, oldest branch first, and subtracts it from `left`. False if the
// sandbox, which is not trusted, gave values out of range.
static bool append_leg(struct capture *capture, const volatile struct window *leg,
                       struct window_limits *left)
{
    uint32_t count = leg->count, stack_size = leg->stack_size;
    uint64_t effort = leg->effort;
    capture->end = leg->end;
    if (count > left->depth || stack_size > STACK_COPY_LIMIT || (unsigned)capture->end >= END_COUNT)
        return false;
    struct piece *piece = &capture->pieces.items[capture->pieces.count - 1];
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
    effort += capture->end == END_SYSTEM_CALL ? EFFORT_PER_SYSTEM_CALL : 0;
    capture->effort += effort;
    left->depth -= count;
    if (capture->end == END_SYSTEM_CALL &&
        (!left->depth || (left->effort && effort >= left->effort)))
        capture->end = END_FULL_DEPTH;
    left->effort -= left->effort ? effort : 0;
    return true;
}

static void start_piece(struct capture *capture, const struct thread_state *state)
{
    vector_push(&capture->pieces, (struct piece){.start = thread_state_ip(state)});
}

// False if the window ends at the call that the last leg came to.
static bool cross_call(struct sandbox *sandbox, struct capture *capture, struct hold *hold,
                       struct thread_state *state)
{
    struct thread_state foreseen;
    foreseen.general = sandbox->exchange->state.general;
    thread_state_enter_call(&foreseen);
    struct system_call call;
    thread_state_system_call(&foreseen, &call);
    struct process_history *process = &capture->history.process;
    if (!passage_is_safe(&call) || passage_maps_code(&call) ||
        (passage_makes_child(&call) && !parent_may_have_children(capture->task, process)))
        return false;
    uint64_t needed =
        CROSSING_NS + (passage_changes_mappings(&call) ? capture->layout.reading_ns : 0);
    if (capture->calls == CALL_LIMIT || !hold_has_time(hold, needed)) {
        capture->end = capture->calls == CALL_LIMIT ? END_LIMIT : END_DEADLINE;
        return false;
    }
    enum passage passage =
        passage_make(hold, &foreseen, hold->call_patience_ns, state, &capture->mending);
    if (passage != PASSAGE_FAILED)
        thread_state_system_call(state, &call);
    if ((passage_makes_child(&call) || passage_exposes_parent(&call)) && hold_has_time(hold, 0) &&
        !parent_may_stay_stopped(capture->task, process)) {
        capture_release(capture, hold);
        return false;
    }
    if (passage == PASSAGE_FAILED)
        return false;
    if (passage_changes_mappings(&call) && !update_view(sandbox, capture))
        return false;
    capture->calls++;
    if (passage == PASSAGE_ELSEWHERE)
        start_piece(capture, state);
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

enum skip follow_thread(struct sandbox *sandbox, struct capture *capture, struct hold *hold,
                        struct thread_state *state, struct window_limits limits)
{
    start_piece(capture, state);
    do {
        enum skip skip = compute_leg(sandbox, capture, hold, state, limits);
        if (skip)
            return skip;
        if (sandbox->exchange->window.end != END_SYSTEM_CALL && !capture->is_young)
            capture_release(capture, hold);
        if (!append_leg(capture, &sandbox->exchange->window, &limits))
            return SKIP_SANDBOX_FAILED;
    } while (capture->end == END_SYSTEM_CALL && cross_call(sandbox, capture, hold, state));
    vector_each (piece, &capture->pieces)
        put_newest_first(piece);
    return SKIP_NONE;
}

enum skip follow_verify(struct sandbox *sandbox, struct capture *capture, struct hold *hold)
{
    sandbox_ask(sandbox, REQUEST_VERIFY);
    enum sandbox_answer answer = await_step(sandbox, capture, hold);
    if (answer == SANDBOX_FAILED)
        return SKIP_SANDBOX_FAILED;
    if (!has_time_for_mappings(capture, hold))
        capture_release(capture, hold);
    // The mappings were read before the stop, and an exec or a dlopen may have come in between.
    AUTO(layout_deinit) struct layout now = {0};
    bool exists = layout_read(&now, capture->task);
    if (answer == SANDBOX_STALE || (exists && now.files_hash != capture->layout.files_hash))
        return exists ? SKIP_CODE_CHANGED : SKIP_NOT_RUNNING;
    return SKIP_NONE;
}
