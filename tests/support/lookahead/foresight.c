#include "tests/support/lookahead/foresight.h"

#include "collector/lookahead/target/layout.h"
#include "tests/support/check.h"
#include "tests/support/lookahead/machine.h"

#include <inttypes.h>
#include <signal.h>

void (*foresight_around_run)(void);

// cmocka takes the fault signals back before each test.
static void start_engine(struct engine *engine)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    static struct sigaction action;
    if (!engine->cpu)
        require(engine_init(engine) && sigaction(SIGILL, NULL, &action) == 0);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, NULL);
}

const struct foresight *foresee(pid_t thread, struct window_limits limits)
{
    static struct engine engine;
    static struct process_view view;
    static struct foresight result;
    start_engine(&engine);
    struct task_id task = {thread, thread};
    struct task_status status;
    AUTO(layout_deinit) struct layout layout;
    require(layout_read(&layout, task) && task_read_status(task, &status));
    layout_describe(&layout, &view);
    view.identity = (uint64_t)thread;
    view.has_other_threads = status.threads > 1;
    static int memory = -1;
    cleanup_close(&memory);
    memory = task_open_memory(task);
    require(thread_state_read_general(&result.before, thread) &&
            thread_state_read_extended(&result.before, thread));
    result.after = result.before;
    result.engine = &engine;
    engine_prepare(&engine, &view, memory);
    if (foresight_around_run)
        foresight_around_run();
    engine_run(&engine, &result.after, limits, &result.window);
    if (foresight_around_run)
        foresight_around_run();
    result.valid = engine_verify(&engine);
    return &result;
}

char *foresight_check(const struct foresight *foresight, pid_t thread, bool compare_registers,
                      uint32_t *agreed)
{
    const struct window *window = &foresight->window;
    struct stepper_tally tally = {0};
    for (*agreed = 0; *agreed < window->count; ++*agreed) {
        const struct taken_branch *ours = &window->branches[*agreed];
        struct branch real = {0};
        bool stepped = stepper_next_branch(thread, &real, &tally);
        if (tally.spoilt)
            return NULL;
        if (!stepped || real.from.v != ours->from.v || real.to.v != ours->to.v)
            return xasprintf("branch %u: foresaw %" PRIx64 " to %" PRIx64 ", but it took %" PRIx64
                             " to %" PRIx64,
                             *agreed, ours->from.v, ours->to.v, real.from.v, real.to.v);
    }
    struct thread_state real;
    require(thread_state_read_general(&real, thread));
    return compare_registers ? machine_compare_registers(&foresight->after, &real) : NULL;
}
