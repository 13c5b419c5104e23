#include "aggregator/resolve/stacks/stacks.h"

#include "aggregator/resolve/compilers/execution.h"

#include <math.h>
#include <sys/param.h>

// A part of a count below this share of the total gets no caller, which bounds the number of
// stacks.
#define SMALLEST_SHARE 1e-6

struct stack_builder {
    struct linked_profile *linked;
    struct debug_info *lines;
    stack_list *stacks;
};

// Adds up the counts of each source position, or of each function without lines, in its first.
static void merge_positions(const struct stack_builder *builder, executed_list *list)
{
    AUTO(u64_map_clear) struct u64_map numbers = {0};
    size_t kept = 0;
    vector_each (instruction, list) {
        struct source_place place = builder->lines
                                        ? debug_info_place(builder->lines, instruction->address)
                                        : (struct source_place){0};
        const struct function *function =
            function_table_find(&builder->linked->functions, instruction->address);
        uint64_t key =
            hash_u64(hash_u64((uintptr_t)function) ^ (uintptr_t)place.scope) + place.position.line;
        uint64_t *number = &u64_map_insert(&numbers, key)->count;
        if (*number) {
            struct executed *first = &list->items[*number - 1];
            first->count = count_add(first->count, instruction->count, 1);
        } else {
            list->items[kept] = *instruction;
            *number = ++kept;
        }
    }
    list->count = kept;
}

static struct stack *add_stack(const struct stack_builder *builder, link_addr address,
                               uint64_t count)
{
    struct stack stack = {.count = count};
    vector_push(&stack.frames, address);
    vector_push(builder->stacks, stack);
    return &builder->stacks->items[builder->stacks->count - 1];
}

static void add_context(const struct stack_builder *builder, const struct context_tree *tree,
                        context_id context, const run_list *runs)
{
    AUTO_VECTOR executed_list executed = {0};
    execution_count(&builder->linked->flows, runs, &executed);
    merge_positions(builder, &executed);
    vector_each (instruction, &executed) {
        struct stack *stack = add_stack(builder, instruction->address, instruction->count);
        for (context_id id = context; id; id = context_tree_get(tree, id)->caller) {
            struct site call = linked_site(
                builder->linked, (file_off){context_tree_get(tree, id)->return_address.v - 1});
            if (!call.function)
                break;
            vector_push(&stack->frames, call.address);
        }
    }
}

static void add_contexts(const struct stack_builder *builder, const struct context_tree *tree)
{
    AUTO_FREE struct trace *ranges = trace_table_sorted(&tree->ranges);
    AUTO_VECTOR run_list runs = {0};
    for (size_t i = 0; i < tree->ranges.count; i++) {
        struct context_count run = context_count_of(&ranges[i]);
        struct site start = linked_site(builder->linked, run.first),
                    end = linked_site(builder->linked, run.second);
        if (linked_is_straight(builder->linked, start, end))
            vector_push(&runs, (struct run){start.address, end.address, run.count});
        if (i + 1 < tree->ranges.count && context_count_of(&ranges[i + 1]).context == run.context)
            continue;
        add_context(builder, tree, run.context, &runs);
        runs.count = 0;
    }
}

static int compare_calls(const void *left, const void *right)
{
    const struct transfer *a = left, *b = right;
    int order = COMPARE(a->to.address.v, b->to.address.v);
    return order ?: COMPARE(a->from.address.v, b->from.address.v);
}

// Leaves each call once, sorted by callee. A jump back to a function's own start is no call.
static void tidy_calls(struct linked_profile *linked, transfer_list *calls)
{
    vector_sort(calls, compare_calls);
    size_t kept = 0;
    vector_each (call, calls) {
        if (call->from.function == call->to.function &&
            !insn_is_call(flow_kind_at(flow_cache_get(&linked->flows, call->from.function),
                                       site_offset(call->from))))
            continue;
        if (kept && compare_calls(&calls->items[kept - 1], call) == 0)
            calls->items[kept - 1].count += call->count;
        else
            calls->items[kept++] = *call;
    }
    calls->count = kept;
}

static bool is_in_wrapper(const struct stack_builder *builder, link_addr address)
{
    const struct scope *scope =
        builder->lines ? debug_info_place(builder->lines, address).scope : NULL;
    return scope && scope->is_wrapper && !scope->caller;
}

// Moves parts of the stack's count to new stacks, one for each call of its outermost function.
static void share_among_callers(const struct stack_builder *builder, const transfer_list *calls,
                                size_t index, double smallest)
{
    const struct stack whole = builder->stacks->items[index];
    const struct function *function = function_table_find(
        &builder->linked->functions, whole.frames.items[whole.frames.count - 1]);
    size_t first = vector_upper_bound(calls, to.address.v, function->start.v - 1),
           end = vector_upper_bound(calls, to.address.v, function->start.v);
    double all_calls = 0, calls_so_far = 0;
    for (size_t i = first; i < end; i++)
        all_calls += (double)calls->items[i].count;
    // Rounding the running sum makes the parts add up.
    uint64_t shared = 0;
    for (size_t i = first; i < end && all_calls; i++) {
        calls_so_far += (double)calls->items[i].count;
        uint64_t reached = (uint64_t)round((double)whole.count * calls_so_far / all_calls);
        uint64_t part = MIN(reached, whole.count) - shared;
        shared += part;
        if (!calls->items[i].from.function || !part || (double)part < smallest)
            continue;
        builder->stacks->items[index].count -= part;
        struct stack *stack = add_stack(builder, whole.frames.items[0], part);
        for (size_t depth = 1; depth < whole.frames.count; depth++)
            vector_push(&stack->frames, whole.frames.items[depth]);
        vector_push(&stack->frames, calls->items[i].from.address);
    }
}

// From plain samples, the calls with no source are a guess from time, which can be fifty times too
// high. Go's compiler would then take a hot call for cold.
static void ignore_unseen_calls(transfer_list *calls)
{
    vector_each (call, calls)
        call->count = call->from.function ? call->count : 0;
}

static void add_with_estimated_callers(const struct stack_builder *builder, enum language language)
{
    struct linked_profile *linked = builder->linked;
    AUTO_VECTOR run_list runs = {0};
    AUTO_VECTOR transfer_list calls = {0};
    AUTO_VECTOR executed_list executed = {0};
    execution_of(linked, &runs, &calls);
    tidy_calls(linked, &calls);
    if (language == LANGUAGE_GO && linked->samples.count)
        ignore_unseen_calls(&calls);
    vector_each (sample, &linked->samples)
        vector_push(&executed, (struct executed){sample->site.address, .count = sample->count});
    if (!executed.count)
        execution_count(&linked->flows, &runs, &executed);
    merge_positions(builder, &executed);
    double total = 0;
    vector_each (instruction, &executed) {
        total += (double)instruction->count;
        add_stack(builder, instruction->address, instruction->count);
    }
    for (size_t i = 0; i < builder->stacks->count; i++) {
        const link_addr_list *frames = &builder->stacks->items[i].frames;
        if (frames->count == 1 || (frames->count == 2 && is_in_wrapper(builder, frames->items[1])))
            share_among_callers(builder, &calls, i, SMALLEST_SHARE * total);
    }
}

void stacks_of(struct linked_profile *linked, const struct context_tree *contexts,
               struct debug_info *lines, enum language language, stack_list *stacks)
{
    const struct stack_builder builder = {linked, lines, stacks};
    if (contexts)
        add_contexts(&builder, contexts);
    else
        add_with_estimated_callers(&builder, language);
}

void stack_list_free(stack_list *stacks)
{
    vector_each (stack, stacks)
        vector_free(&stack->frames);
    vector_free(stacks);
}
