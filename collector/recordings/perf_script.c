#include "collector/recordings/perf_script.h"

#include "base/lines.h"
#include "collector/recordings/event_choice.h"

#include <sys/param.h>

enum {
    NEARBY = 1 << 20, // bytes
    PID_WIDTH = 5,
};

struct shared_mapping {
    pid_t pid;
    uint64_t start, end;
    uint64_t contents; // equal if an address means the same in both
};

bool perf_script_recognises(const char *line)
{
    if (strstr(line, "PERF_RECORD_") || script_find_stack(line))
        return true;
    // Prose can hold numbers too, but does not start with white space or have an event.
    AUTO_FREE char *copy = xstrdup(line);
    struct script_fields fields;
    return script_parse_fields(copy, &fields) && !fields.is_empty &&
           ((fields.event && fields.has_pid) ||
            (fields.has_ip && (!line[strspn(line, " \t0123456789abcdefABCDEF/")] ||
                               (*line == ' ' && strstr(line, " (/")))));
}

static void emit(const struct perf_script *script, const struct event *event)
{
    struct event_sink sink = reading_sink(script->reading);
    event_emit(&sink, event);
}

static void map_at_link_addresses(struct perf_script *script, const struct elf_image *image)
{
    struct map_event map = {.path = image->path, .build_id = image->build_id};
    vector_each (segment, &image->segments) {
        map.start.v = segment->address.v;
        map.size = segment->size;
        map.offset = segment->offset;
        if (segment->executable)
            emit(script, &(struct event){.kind = EVENT_MAP,
                                         .pid = script->reading->options->pid ?: ANY_PROCESS,
                                         .map = map});
    }
    script->has_mappings = true;
    vector_push(&script->reading->warnings,
                xstrdup("it has no mappings, so its addresses are taken as the binary's own; "
                        "run perf script with --show-mmap-events"));
}

// By default perf prints the thread alone, and no forks.
static pid_t process_of_sample(struct perf_script *script, pid_t task, run_addr ip)
{
    const struct u64_slot *known = u64_map_find(&script->pids, (uint32_t)task);
    pid_t pid = known ? (pid_t)known->count : task;
    struct processes *processes = &script->reading->counting.aggregator.processes;
    if (task &&
        (script->reading->options->pid || script->has_forks ||
         (known && (ip.v >> 63 || address_space_find(processes_space_of(processes, pid), ip)))))
        return pid;
    script->has_nameless_samples = true;
    return ANY_PROCESS;
}

// Ends the pending sample, with the stack if there is one.
static void emit_sample(struct perf_script *script)
{
    struct script_sample sample = script->pending;
    const branch_list *stack = &script->stack;
    const struct reading_options *options = script->reading->options;
    if (sample.open && sample.of_other_event) {
        counters_add(&script->reading->profile.counters, COUNTER_OTHER_EVENTS, 1);
    } else if (sample.has_frames && !stack->count) {
        script->chains_alone++;
    } else if ((stack->count || sample.has_ip) && sample.repeats != 1) {
        if (!script->has_mappings && options->binary)
            map_at_link_addresses(script, options->binary);
        run_addr ip = sample.has_ip ? sample.ip : stack->items[0].to;
        emit(script,
             &(struct event){.kind = EVENT_SAMPLE,
                             .pid = process_of_sample(script, sample.pid, ip),
                             .sample = {.ip = ip,
                                        .has_branch_stack = stack->count,
                                        .branch_count = stack->count,
                                        .branches = stack->items,
                                        .repeats = sample.repeats ? sample.repeats - 1 : 1,
                                        .chain = {sample.has_frames, false, script->frames.count,
                                                  script->frames.items}}});
    }
    script->pending = (struct script_sample){0};
    script->stack.count = script->frames.count = 0;
}

static void share_mapping(struct perf_script *script, struct event event)
{
    const struct map_event *map = &event.map;
    struct shared_mapping added = {event.pid, map->start.v, map->start.v + map->size,
                                   hash_text(map->path) + map->inode + map->start.v -
                                       map->offset.v};
    event.pid = ANY_PROCESS;
    emit(script, &event);
    size_t kept = 0;
    vector_each (old, &script->shared) {
        uint64_t start = MAX(old->start, added.start), end = MIN(old->end, added.end);
        if (start < end && old->pid != added.pid && old->contents != added.contents) {
            script->has_overlaps = true;
            emit(script, &(struct event){.kind = EVENT_UNMAP,
                                         .pid = ANY_PROCESS,
                                         .map = {.start = {start}, .size = end - start}});
        }
        if (old->pid != added.pid || old->start < added.start || old->end > added.end)
            script->shared.items[kept++] = *old;
    }
    script->shared.count = kept;
    vector_push(&script->shared, added);
}

static struct error *add_record(struct perf_script *script, char *text)
{
    struct event event;
    pid_t thread;
    bool known;
    TRY(script_parse_record(text, &event, &thread, &known));
    if (!known)
        return NULL;
    emit(script, &event);
    if (event.pid > 0) {
        u64_map_insert(&script->pids, (uint32_t)event.pid)->count = (uint32_t)event.pid;
        if (thread)
            u64_map_insert(&script->pids, (uint32_t)thread)->count = (uint32_t)event.pid;
    }
    script->has_forks |= event.kind == EVENT_FORK;
    if (event.kind != EVENT_MAP || event.pid == KERNEL_PID)
        return NULL;
    script->has_mappings = true;
    bool samples_suffice =
        script->has_forks && script->reading->samples && !script->has_nameless_samples;
    if (!samples_suffice)
        share_mapping(script, event);
    return NULL;
}

static bool is_other_event(struct perf_script *script, const char *event)
{
    struct reading *reading = script->reading;
    const char *wanted = reading->options->event;
    if (!event)
        return false;
    if (!reading->event && (!wanted || event_is_called(event, wanted)))
        reading->event = xstrdup(event);
    return wanted ? !event_is_called(event, wanted) : !event_is_twin(event, reading->event);
}

// A number by itself is a pid if we know it, or if it is far from the stack's own addresses.
static void settle_lone_number(const struct perf_script *script, struct script_fields *fields)
{
    const struct branch *newest = script->stack.count ? script->stack.items : NULL;
    bool is_pid = u64_map_find(&script->pids, (uint32_t)fields->pid) || !fields->has_ip ||
                  (newest && fields->ip.v + NEARBY - newest->to.v > 2 * (uint64_t)NEARBY &&
                   fields->ip.v + NEARBY - newest->from.v > 2 * (uint64_t)NEARBY);
    fields->has_pid = is_pid;
    fields->has_ip = !is_pid;
}

static void begin_sample(struct perf_script *script, struct script_fields *fields)
{
    if (fields->is_lone_number)
        settle_lone_number(script, fields);
    script->pending =
        (struct script_sample){.open = true,
                               .has_ip = fields->has_ip,
                               .ip = fields->ip,
                               .pid = fields->has_pid ? fields->pid : 0,
                               .lone_number = fields->is_lone_number ? fields->pid : 0,
                               .of_other_event = is_other_event(script, fields->event)};
    if (fields->period > 1 && !script->pending.of_other_event) {
        script->periods += (double)fields->period;
        script->samples_with_period++;
    }
}

// Some versions of perf print frames as file offsets, and the text does not show whether this one
// did. So not even the first frame can serve as the sample's address.
static bool add_frame(struct perf_script *script, char *line)
{
    uint64_t address;
    if (*line != '\t' || !line_number(&line, 16, &address))
        return false;
    struct script_sample *sample = &script->pending;
    sample->pid = sample->pid ?: sample->lone_number; // frames follow, so the number was a pid
    sample->has_ip = false;
    sample->open = sample->has_frames = true;
    vector_push(&script->frames, (run_addr){address});
    return true;
}

// llvm-profgen reads a lone number in column 1 as the next sample's repeat count. perf prints a pid
// there only if it fills its field. Returns the count plus 1, or 0 if the line is no count.
static uint64_t repeats_in(const struct perf_script *script, char *line)
{
    uint64_t number = 0;
    bool may_be_pid = strlen(line) >= PID_WIDTH;
    if (!scan_digits(&line, 10, &number) || *line ||
        (may_be_pid && u64_map_find(&script->pids, number)))
        return 0;
    return MIN(number, UINT32_MAX) + 1;
}

struct error *perf_script_add_line(struct perf_script *script, char *line)
{
    char *stack = script_find_stack(line), *record = stack ? NULL : strstr(line, "PERF_RECORD_");
    uint64_t repeats = script->repeats;
    script->repeats = repeats_in(script, line);
    if (repeats && (stack || *line == '\t')) {
        if (repeats > UINT32_MAX)
            return error_new("a sample can be repeated fewer than %u times; split its count",
                             UINT32_MAX);
        script->pending = (struct script_sample){0};
    }
    if (!stack && add_frame(script, line)) {
        script->pending.repeats = script->pending.repeats ?: (uint32_t)repeats;
        return NULL;
    }
    bool continues = stack && stack == line + strspn(line, " \t");
    if (!continues)
        emit_sample(script);
    if (record)
        return add_record(script, record);
    if (stack) {
        TRY(script_parse_stack(stack, &script->stack));
        *stack = '\0';
    }
    struct script_fields fields;
    if (!continues && !script_parse_fields(line, &fields))
        return error_new(
            "this is not a line of perf script, with fields such as -F pid,ip,brstack");
    if (!continues && !fields.is_empty)
        begin_sample(script, &fields);
    if (stack) {
        script->pending.repeats = script->pending.repeats ?: (uint32_t)repeats;
        emit_sample(script);
    }
    return NULL;
}

struct error *perf_script_finish(struct perf_script *script)
{
    emit_sample(script);
    TRY(reading_check_stacks(script->reading));
    if (script->samples_with_period)
        script->reading->rate = rate_of_event(
            script->reading->event, script->periods / (double)script->samples_with_period);
    if (script->chains_alone && !script->reading->samples)
        return error_new("its samples have call chains in place of addresses; run perf script with "
                         "-G, or give the perf.data");
    if (script->has_overlaps && script->has_nameless_samples)
        vector_push(
            &script->reading->warnings,
            xstrdup(
                "processes have different files at the same addresses, and samples there that name "
                "no known process are dropped; run perf script with -F +pid --show-task-events"));
    if (script->chains_alone)
        counters_add(&script->reading->profile.counters, "records.call_chains_alone",
                     script->chains_alone);
    return NULL;
}

void perf_script_deinit(struct perf_script *script)
{
    vector_free(&script->stack);
    vector_free(&script->frames);
    vector_free(&script->shared);
    u64_map_clear(&script->pids);
}
