#include "collector/lookahead/engine/engine.h"

#include <linux/rseq.h>

bool engine_init(struct engine *engine)
{
    engine->memory = memory_create();
    engine->cpu = engine->memory ? cpu_create(engine->memory) : NULL;
    return engine->cpu;
}

void engine_prepare(struct engine *engine, const struct process_view *view, int fd)
{
    engine->view = view;
    if (view->has_spare_cpu)
        memory_warm(engine->memory, view, fd);
    bool has_room = memory_prepare(engine->memory, view, fd);
    if (!cpu_prepare(engine->cpu) || !has_room) {
        memory_forget(engine->memory);
        cpu_forget(engine->cpu);
    }
}

static bool in_restartable_sequence(struct memory *memory, const struct thread_state *state)
{
    run_addr field = {state->rseq_area.v + offsetof(struct rseq, rseq_cs)}, current;
    struct rseq_cs section;
    return state->rseq_area.v && memory_read(memory, field, &current.v, sizeof current.v) &&
           current.v && memory_read(memory, current, &section, sizeof section) &&
           thread_state_ip(state).v - section.start_ip < section.post_commit_offset;
}

static void copy_stack(struct engine *engine, const struct thread_state *state,
                       struct window *window)
{
    run_addr at = thread_state_stack(state);
    window->registers = thread_state_frame(state);
    const struct region *region = engine->view->regions, *end = region + engine->view->region_count;
    while (region < end && region->end.v <= at.v)
        region++;
    if (region == end)
        return;
    size_t size = region->end.v - at.v < STACK_COPY_LIMIT ? region->end.v - at.v : STACK_COPY_LIMIT;
    if (memory_read(engine->memory, at, window->stack, size))
        window->stack_size = (uint32_t)size;
}

void engine_run(struct engine *engine, struct thread_state *state, struct window_limits limits,
                struct window *window)
{
    window->count = window->stack_size = 0;
    window->effort = 0;
    memory_refresh(engine->memory);
    if (in_restartable_sequence(engine->memory, state)) {
        window->end = END_RESTARTABLE;
        return;
    }
    if (!cpu_load(engine->cpu, state, engine->view->cpu)) {
        window->end = END_UNSUPPORTED;
        return;
    }
    window->end = cpu_run(engine->cpu, &limits, window->branches, &window->count);
    window->effort = limits.effort;
    cpu_save(engine->cpu, state);
    if (limits.copies_stack && (window->end == END_FULL_DEPTH || window->end == END_SYSTEM_CALL ||
                                window->end == END_UNPREDICTABLE))
        copy_stack(engine, state, window);
    if (window->end == END_FULL_DEPTH)
        spin_cut(engine->cpu, engine->memory, thread_state_stack(state),
                 engine->view->has_other_threads, window);
    if (window->end == END_SPIN)
        window->stack_size = 0;
    cpu_unload();
}

bool engine_verify(struct engine *engine)
{
    return memory_verify(engine->memory);
}
