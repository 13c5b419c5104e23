#include "aggregator/resolve/verdict/conservation.h"

#include <math.h>

enum {
    GROSS_RATIO = 2,
    // The least difference in observations between entries and exits. A long call and its return
    // fall in different stacks, so chance causes some, but hardly this much at GROSS_RATIO.
    BEYOND_CHANCE = 30,
    // How many calls an exception or a longjmp may have left without a return.
    FRAMES_UNWOUND = 64,
};

// An excess below this share of all branches is ignored: a few calls say little about the rest.
#define NEGLIGIBLE_SHARE 1e-4

struct amount {
    double count, observed;
};

// The entries into, and exits from, one call site or one function.
struct gate {
    const struct function *function;
    struct amount in, out;
};

struct gates {
    VECTOR(struct gate) all;
    struct u64_map numbers; // from 1, by address
};

struct ledger {
    struct linked_profile *linked;
    struct gates calls, functions;
    double branches;
    double unwindings; // signs of a jump past callers, as by an exception
};

static void ledger_deinit(struct ledger *ledger)
{
    vector_free(&ledger->calls.all);
    vector_free(&ledger->functions.all);
    u64_map_clear(&ledger->calls.numbers);
    u64_map_clear(&ledger->functions.numbers);
}

static struct gate *gate_at(struct gates *gates, const struct function *function, uint32_t offset)
{
    uint64_t *number = &u64_map_insert(&gates->numbers, function->start.v + offset)->count;
    if (!*number) {
        vector_push(&gates->all, (struct gate){.function = function});
        *number = gates->all.count;
    }
    return &gates->all.items[*number - 1];
}

static void add(struct amount *amount, const struct linked_trace *trace)
{
    amount->count += (double)trace->count;
    amount->observed += (double)trace->observed;
}

// NULL for code that could not be decoded, which is as unknown as another binary's.
static const struct flow *flow_of(const struct ledger *ledger, const struct function *function)
{
    const struct flow *flow = function ? flow_cache_get(&ledger->linked->flows, function) : NULL;
    return flow && flow->complete ? flow : NULL;
}

static bool name_has(const struct function *function, const char *part)
{
    return function && function->name && strstr(function->name, part);
}

static bool returns_twice(const struct ledger *ledger, const struct flow *flow, uint32_t call)
{
    const struct function *callee =
        flow_kind_at(flow, call) == INSN_CALL
            ? function_table_find(&ledger->linked->functions, flow_target_at(flow, call))
            : NULL;
    return name_has(callee, "setjmp") || name_has(callee, "getcontext");
}

// `kind` is that of the branch's source, or INSN_NONE where that is unknown.
static void count_departure(struct ledger *ledger, const struct linked_trace *trace,
                            enum insn_kind kind)
{
    bool is_within = trace->from.function == trace->to.function;
    // A call into the middle of its own function, as in a retpoline, is only a way to push.
    if (insn_is_call(kind) && !(is_within && site_offset(trace->to)))
        add(&gate_at(&ledger->calls, trace->from.function, site_offset(trace->from))->in, trace);
    else if (kind == INSN_RETURN || (kind != INSN_NONE && !is_within))
        add(&gate_at(&ledger->functions, trace->from.function, 0)->out, trace);
}

static void count_arrival(struct ledger *ledger, const struct linked_trace *trace,
                          enum insn_kind kind)
{
    const struct flow *flow = flow_of(ledger, trace->to.function);
    uint32_t offset = site_offset(trace->to);
    bool is_within = trace->from.function == trace->to.function;
    if (!flow || (is_within && kind != INSN_RETURN && (offset || !insn_is_call(kind))))
        return;
    if (!offset || (kind != INSN_NONE && kind != INSN_RETURN)) {
        add(&gate_at(&ledger->functions, trace->to.function, 0)->in, trace);
        if (offset ? kind == INSN_INDIRECT_JUMP : name_has(trace->to.function, "longjmp"))
            ledger->unwindings += (double)trace->count;
        return;
    }
    uint32_t call = flow_previous(flow, offset);
    bool follows_call = insn_is_call(flow_kind_at(flow, call));
    if (follows_call)
        add(&gate_at(&ledger->calls, trace->to.function, call)->out, trace);
    if (!follows_call ||
        (kind == INSN_NONE && (flow->marks[offset].entry || returns_twice(ledger, flow, call))))
        ledger->unwindings += (double)trace->count;
}

// Hand-written code may run off the end of one function into the next.
static void count_overrun(struct ledger *ledger, const struct linked_trace *trace)
{
    const struct function *next = function_table_find(&ledger->linked->functions, trace->end);
    if (next == trace->to.function)
        return;
    if (flow_of(ledger, trace->to.function))
        add(&gate_at(&ledger->functions, trace->to.function, 0)->out, trace);
    if (flow_of(ledger, next))
        add(&gate_at(&ledger->functions, next, 0)->in, trace);
}

// Other tools' text may leave out all returns, or all branches that leave the binary.
static bool has_all_kinds_of_branch(const struct linked_profile *linked)
{
    bool has_whole_traces = false, has_returns = false, is_entered = false, is_left = false;
    vector_each (trace, &linked->traces) {
        has_whole_traces |= trace->has_branch && trace->has_range;
        has_returns |= trace->has_branch && trace->is_return;
        is_entered |= trace->has_branch && !trace->from.address.v;
        is_left |= trace->has_branch && !trace->to.address.v;
    }
    return has_whole_traces || (has_returns && (is_left || !is_entered));
}

static double gross_excess(const struct gate *gate)
{
    bool has_more_in = gate->in.count > gate->out.count;
    struct amount more = has_more_in ? gate->in : gate->out;
    struct amount less = has_more_in ? gate->out : gate->in;
    return more.count >= GROSS_RATIO * less.count && more.observed >= less.observed + BEYOND_CHANCE
               ? more.count - less.count
               : 0;
}

static struct imbalance weigh(const struct ledger *ledger, const struct gates *gates)
{
    const struct gate *worst = NULL;
    double all = 0, excess = -FRAMES_UNWOUND * ledger->unwindings;
    vector_each (gate, &gates->all) {
        if (function_is_plt(gate->function))
            continue;
        all += fmax(gate->in.count, gate->out.count);
        excess += gross_excess(gate);
        worst = !worst || gross_excess(gate) > gross_excess(worst) ? gate : worst;
    }
    if (!worst || excess <= NEGLIGIBLE_SHARE * ledger->branches)
        return (struct imbalance){0};
    return (struct imbalance){excess / all, worst->function, gates == &ledger->calls,
                              worst->in.count, worst->out.count};
}

struct imbalance conservation_check(struct linked_profile *linked)
{
    // The kernel is entered and left in ways that no stack shows.
    if (linked->functions.image->origin || !has_all_kinds_of_branch(linked))
        return (struct imbalance){0};
    AUTO(ledger_deinit) struct ledger ledger = {.linked = linked};
    vector_each (trace, &linked->traces) {
        if (!trace->has_range && trace->end.v)
            count_overrun(&ledger, trace);
        if (!trace->has_branch)
            continue;
        const struct flow *flow = flow_of(&ledger, trace->from.function);
        enum insn_kind kind = flow ? flow_kind_at(flow, site_offset(trace->from)) : INSN_NONE;
        ledger.branches += (double)trace->count;
        count_departure(&ledger, trace, kind);
        count_arrival(&ledger, trace, kind);
    }
    struct imbalance calls = weigh(&ledger, &ledger.calls);
    struct imbalance functions = weigh(&ledger, &ledger.functions);
    return calls.share > functions.share ? calls : functions;
}
