#include "aggregator/resolve/linked.h"

#include <elf.h>

#include "elf/flow_ahead.h"

struct site linked_site(const struct linked_profile *linked, file_off offset)
{
    struct site site = {0};
    if (offset.v < RUN_AFTER_RETURN &&
        elf_image_link_address(linked->functions.image, offset, &site.address))
        site.function = function_table_find(&linked->functions, site.address);
    return site;
}

// The kernel patches calls and jumps to thunks and static calls at run time to go straight to the
// final target, which then differs from the one in the file.
static bool is_rewritten(const struct linked_profile *linked, struct linked_trace *trace,
                         enum insn_kind kind, link_addr target)
{
    if (!linked->functions.image->origin || function_contains(trace->from.function, target))
        return false;
    bool enters_function = !site_offset(trace->to);
    trace->is_return = !enters_function && target.v == linked->functions.patches.return_thunk.v;
    return trace->is_return ||
           (enters_function && (kind == INSN_CALL || trace->to.function != trace->from.function));
}

// Each check returns the reason to drop, or NULL.
static const char *check_branch(struct linked_profile *linked, struct linked_trace *trace)
{
    // Without the code, only calls (branches to an entry) can be told from returns and interrupts.
    if (linked->functions.image->names_only)
        return trace->to.function && !site_offset(trace->to) ? NULL : "branch_needs_code";
    if (!trace->from.function)
        return trace->to.function ? NULL : "branch_in_no_function";
    struct flow *flow = flow_cache_get(&linked->flows, trace->from.function);
    if (!flow->complete)
        return NULL; // BOLT cannot decode it either, and uses only its calls
    uint32_t offset = site_offset(trace->from);
    enum insn_kind kind = flow_kind_at(flow, offset);
    if (!insn_can_branch(kind))
        return "source_is_no_branch";
    // Arm SPE also reports jumps that were not taken.
    if (kind == INSN_CONDITIONAL_JUMP && trace->to.function == trace->from.function &&
        site_offset(trace->to) > offset &&
        flow_kind_at(flow, site_offset(trace->to)) != INSN_NONE &&
        flow_previous(flow, site_offset(trace->to)) == offset)
        return NULL;
    if (insn_has_target(kind) && flow_target_at(flow, offset).v != trace->to.address.v)
        return is_rewritten(linked, trace, kind, flow_target_at(flow, offset)) ? NULL
                                                                               : "wrong_target";
    trace->is_return = kind == INSN_RETURN;
    if (!trace->to.function || trace->is_return || !site_offset(trace->to))
        return NULL;

    // Jumps reveal block starts that the code alone does not.
    bool within = trace->from.function == trace->to.function;
    if (within && flow_kind_at(flow, site_offset(trace->to)) == INSN_NONE)
        return "wrong_target";
    // On AArch64 BOLT reads no jump tables. An edge into a block that it lacks would make it take
    // the function's whole profile for stale.
    if (insn_has_target(kind) || (within && linked->functions.image->machine != EM_AARCH64))
        flow_add_label(flow_cache_get(&linked->flows, trace->to.function), trace->to.address,
                       !within);
    return NULL;
}

static const char *check_range(struct linked_profile *linked, struct site start, struct site end)
{
    if (!start.function || !end.function)
        return "range_in_no_function";
    if (start.function != end.function)
        return "range_spans_functions";
    const struct flow *flow = flow_cache_get(&linked->flows, start.function);
    if (!flow->complete)
        return "range_in_undecodable_function";
    uint32_t first = site_offset(start), last = site_offset(end);
    if (first > last || flow_kind_at(flow, first) == INSN_NONE ||
        flow_kind_at(flow, last) == INSN_NONE)
        return "range_off_instructions";
    for (uint32_t offset = first; offset < last; offset++) {
        enum insn_kind kind = flow_kind_at(flow, offset);
        // A call may be passed: the hardware can lose it together with its return.
        if (kind != INSN_NONE && !insn_falls_through(kind) && !insn_is_call(kind))
            return "range_passes_a_jump";
    }
    return NULL;
}

bool linked_is_straight(struct linked_profile *linked, struct site start, struct site end)
{
    return !check_range(linked, start, end);
}

static bool passes(struct linked_profile *linked, const char *reason_to_drop, uint64_t count)
{
    if (reason_to_drop)
        counters_add(&linked->dropped, reason_to_drop, count);
    return !reason_to_drop;
}

static void link_trace(struct linked_profile *linked, const struct trace *raw)
{
    struct linked_trace trace = {.from = linked_site(linked, raw->key.from),
                                 .to = linked_site(linked, raw->key.to),
                                 .count = raw->count,
                                 .mispredicts = raw->mispredicts,
                                 .observed = raw->observed};
    if (trace_has_branch(raw->key))
        trace.has_branch = passes(linked, check_branch(linked, &trace), raw->observed);
    else if (raw->key.from.v == RUN_FROM_WITHIN)
        trace.from = trace.to;
    else
        trace.is_return = raw->key.from.v == RUN_AFTER_RETURN;
    if (raw->key.end.v != NO_OFFSET) {
        struct site end = linked_site(linked, raw->key.end);
        trace.end = end.address;
        trace.has_range = passes(linked, check_range(linked, trace.to, end), raw->observed);
    }
    if (trace.has_branch || trace.has_range)
        vector_push(&linked->traces, trace);
}

static int compare_samples(const void *left, const void *right)
{
    const struct linked_sample *a = left, *b = right;
    return COMPARE(a->site.address.v, b->site.address.v);
}

// Nearly every function that will be decoded is the source of some branch.
static void decode_sources(struct linked_profile *linked, const struct trace *sorted, size_t count,
                           size_t threads)
{
    const struct function_table *table = &linked->functions;
    AUTO_FREE bool *wanted = xcalloc(table->functions.count, sizeof *wanted);
    for (size_t i = 0; i < count; i++) {
        if (i && sorted[i].key.from.v == sorted[i - 1].key.from.v)
            continue;
        const struct function *function = linked_site(linked, sorted[i].key.from).function;
        if (function)
            wanted[function - table->functions.items] = true;
    }
    flow_decode_ahead(&linked->flows, wanted, threads);
}

struct error *linked_profile_init(struct linked_profile *linked, const struct binary *binary,
                                  const string_list *debug_directories, size_t threads)
{
    *linked = (struct linked_profile){.worth = binary->traces.count ? binary->worth.executions
                                                                    : binary->worth.nanoseconds};
    TRY(function_table_init(&linked->functions, binary->image, debug_directories));
    TRY(flow_cache_init(&linked->flows, &linked->functions));

    // In address order, so that each function's data is used while it is in the cache.
    AUTO_FREE struct trace *traces = trace_table_sorted(&binary->traces);
    if (threads > 1 && !binary->image->names_only)
        decode_sources(linked, traces, binary->traces.count, threads);
    for (size_t i = 0; i < binary->traces.count; i++)
        link_trace(linked, &traces[i]);

    trace_table_each (sample, &binary->plain_samples) {
        struct site site = linked_site(linked, sample->key.from);
        const char *reason = site.function ? NULL : "sample_in_no_function";
        if (passes(linked, binary->traces.count ? "sample_beside_branches" : reason,
                   sample->observed))
            vector_push(&linked->samples,
                        (struct linked_sample){site, sample->count, sample->observed});
    }
    vector_sort(&linked->samples, compare_samples);
    return NULL;
}

double linked_mean_weight(const struct linked_profile *linked)
{
    double observed = 0, counted = 0;
    vector_each (trace, &linked->traces) {
        observed += (double)trace->observed;
        counted += (double)trace->count;
    }
    vector_each (sample, &linked->samples) {
        observed += (double)sample->observed;
        counted += (double)sample->count;
    }
    return observed > 0 ? counted / observed : 1;
}

void linked_profile_deinit(struct linked_profile *linked)
{
    flow_cache_deinit(&linked->flows);
    function_table_deinit(&linked->functions);
    vector_free(&linked->traces);
    vector_free(&linked->samples);
    counters_clear(&linked->dropped);
}
