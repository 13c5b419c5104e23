#include "collector/recordings/event_choice.h"

#include "base/text.h"

#include <inttypes.h>

char *event_usual_name(const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {[PERF_COUNT_SW_CPU_CLOCK] = "cpu-clock",
                                           [PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
                                           [PERF_COUNT_SW_DUMMY] = "dummy"};
    uint32_t number = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HARDWARE && number < COUNT_OF(hardware))
        return xstrdup(hardware[number]);
    if (attr->type == PERF_TYPE_SOFTWARE && number < COUNT_OF(software) && software[number])
        return xstrdup(software[number]);
    return xasprintf("r%" PRIx64, (uint64_t)attr->config);
}

// "cycles" for "cpu_core/cycles:ppp/".
static char *base_name(const char *name)
{
    const char *slash = strchr(name, '/');
    if (slash && slash[1] != '/' && text_starts_with(name, "cpu"))
        name = slash + 1;
    return xstrndup(name, strcspn(name, strchr(name, '=') ? "/" : ":/"));
}

bool event_is_called(const char *name, const char *wanted)
{
    AUTO_FREE char *base = base_name(name);
    return strcmp(name, wanted) == 0 || strcmp(base, wanted) == 0;
}

bool event_is_twin(const char *name, const char *other)
{
    AUTO_FREE char *base = base_name(other);
    return event_is_called(name, base);
}

static int usefulness(const struct recorded_event *event, bool plain)
{
    const struct perf_event_attr *attr = &event->attr;
    AUTO_FREE char *name = base_name(event->name);
    // Single branches rank between stacks and plain samples.
    if (event->is_spe)
        return plain ? 1 : 4;
    // Traces such as Intel PT have a period too, but write no samples.
    bool is_trace = attr->type >= PERF_TYPE_MAX && !text_starts_with(event->name, "cpu") &&
                    attr->sample_period <= 1;
    if (strcmp(name, "dummy") == 0 || is_trace || !attr->sample_period)
        return 0;
    bool has_stacks = !plain && attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    bool counts_branches = strcasestr(name, "taken") || strcmp(name, "branches") == 0 ||
                           strcmp(name, "branch-instructions") == 0;
    bool counts_time = strstr(name, "cycles") || strstr(name, "-clock");
    return 1 + 4 * has_stacks + (has_stacks && counts_branches ? 2 : counts_time);
}

static struct error *check_stacks(const struct recorded_event *event)
{
    const uint64_t partial = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
                             PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND |
                             PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL;
    uint64_t kinds =
        event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK ? event->attr.branch_sample_type : 0;
    if (kinds & PERF_SAMPLE_BRANCH_CALL_STACK)
        return error_new(
            "its LBR holds call stacks (--call-graph lbr), which are not branch history; "
            "record with -j any,u, or convert its plain samples with --ba");
    if (kinds & partial && !(kinds & PERF_SAMPLE_BRANCH_ANY))
        return error_new("its branch stacks hold only some kinds of branch, so what ran between "
                         "them is not known; "
                         "record with -j any,u, or convert its plain samples with --ba");
    return NULL;
}

struct error *event_choose(struct perf_header *header, const char *wanted, bool plain)
{
    const struct recorded_event *best = header->events.items;
    if (!best)
        return error_new("it describes no event");
    vector_each (event, &header->events)
        best = usefulness(event, plain) > usefulness(best, plain) ? event : best;
    AUTO_FREE char *name = wanted ? xstrdup(wanted) : base_name(best->name);
    bool found = false;
    vector_each (event, &header->events) {
        event->chosen = event_is_called(event->name, name) &&
                        (wanted || usefulness(event, plain) == usefulness(best, plain));
        found |= event->chosen;
        if (event->chosen && !plain)
            TRY(check_stacks(event));
    }
    if (found)
        return NULL;
    struct error *error = error_new("it has no event '%s'; choose from", name);
    vector_each (event, &header->events)
        error = error_append(error, "%s %s", event == header->events.items ? "" : ",", event->name);
    return error;
}
