#include "collector/perf/kernel/kernel_tracker.h"

#include "base/clock.h"

enum {
    REFRESH_PAUSE = 50, // pause per unit of refresh time; some code is never listed
};

struct kernel_tracker {
    struct tracker base;
    struct kernel_code *code;
    const struct event_sink *next;
    bool announced, modules_changed, saw_unknown_code;
    uint64_t next_refresh_at;
};

static bool lists(const module_list *modules, const struct kernel_module *wanted)
{
    vector_each (module, modules) {
        if (module->start.v == wanted->start.v && strcmp(module->name, wanted->name) == 0)
            return true;
    }
    return false;
}

// Unmaps what lies at the module's address, so that samples there are dropped until the refresh.
static void withdraw(struct kernel_tracker *tracker, const struct kernel_module *module)
{
    tracker->modules_changed = true;
    vector_each (map, &tracker->code->others) {
        if (module->start.v - map->start.v < map->size)
            event_emit(tracker->next,
                       &(struct event){.kind = EVENT_UNMAP,
                                       .pid = KERNEL_PID,
                                       .map = {.start = map->start, .size = map->size}});
    }
}

static void check_modules(struct kernel_tracker *tracker)
{
    AUTO_VECTOR module_list now = {0};
    const module_list *before = &tracker->code->modules;
    modules_read(&now, tracker->code->root);
    vector_each (module, before) {
        if (!lists(&now, module))
            withdraw(tracker, module);
    }
    vector_each (module, &now) {
        if (!lists(before, module))
            withdraw(tracker, module);
    }
}

static void receive(void *context, const struct event *event)
{
    struct kernel_tracker *tracker = context;
    if (event->kind == EVENT_SAMPLE && event->sample.ip.v >> 63)
        tracker->saw_unknown_code |= !kernel_code_holds(tracker->code, event->sample.ip);
    event_emit(tracker->next, event);
}

static struct event_sink begin_drain(struct tracker *base, const struct event_sink *next)
{
    struct kernel_tracker *tracker = (struct kernel_tracker *)base;
    tracker->next = next;
    if (!tracker->announced)
        kernel_code_announce(tracker->code, next);
    tracker->announced = true;
    check_modules(tracker);
    return (struct event_sink){receive, tracker};
}

static void end_drain(struct tracker *base)
{
    struct kernel_tracker *tracker = (struct kernel_tracker *)base;
    uint64_t began = monotonic_ns();
    if (!tracker->modules_changed &&
        (!tracker->saw_unknown_code || began < tracker->next_refresh_at))
        return;
    kernel_code_refresh(tracker->code);
    tracker->announced = tracker->modules_changed = tracker->saw_unknown_code = false;
    tracker->next_refresh_at = began + REFRESH_PAUSE * (monotonic_ns() - began);
}

static void destroy(struct tracker *base)
{
    free(base);
}

struct tracker *kernel_tracker_create(struct kernel_code *code)
{
    struct kernel_tracker *tracker = xcalloc(1, sizeof *tracker);
    *tracker = (struct kernel_tracker){{-1, NULL, begin_drain, end_drain, destroy}, .code = code};
    return &tracker->base;
}
