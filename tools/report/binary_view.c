#include "tools/report/binary_view.h"

struct profiled_function *binary_view_add_function(struct binary_view *binary, const char *symbol)
{
    struct profiled_function *function = xcalloc(1, sizeof *function);
    function->binary = binary;
    function->symbol = xstrdup(symbol);
    vector_push(&binary->functions, function);
    return function;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct profiled_function *a = *(const struct profiled_function *const *)left;
    const struct profiled_function *b = *(const struct profiled_function *const *)right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(b->entries, a->entries) ?: strcmp(a->symbol, b->symbol);
}

void binary_view_rank(struct binary_view *binary)
{
    vector_sort(&binary->functions, heaviest_first);
    binary->weight = 0;
    binary->executed = (struct branch_figures){0};
    for (size_t i = 0; i < binary->functions.count; i++) {
        struct profiled_function *function = binary->functions.items[i];
        function->rank = i;
        binary->weight += function->weight;
        binary->executed.instructions += function->executed.instructions;
        binary->executed.taken_branches += function->executed.taken_branches;
        binary->executed.taken_jumps += function->executed.taken_jumps;
    }
}

static void function_destroy(struct profiled_function *function)
{
    free(function->symbol);
    free(function->source_file);
    free(function->import);
    vector_free(&function->callers);
    vector_free(&function->callees);
    json_decref(function->notes);
    json_decref(function->listing);
    free(function);
}

void binary_view_destroy(struct binary_view *binary)
{
    free(binary->name);
    free(binary->build_id);
    symbolized_profile_clear(&binary->counts);
    symbolized_profile_clear(&binary->time);
    u64_map_each (slot, &binary->exported)
        free(slot->pointer);
    u64_map_clear(&binary->exported);
    vector_each (function, &binary->functions)
        function_destroy(*function);
    vector_free(&binary->functions);
    u64_map_clear(&binary->definitions);
    u64_map_clear(&binary->far_ends);
    u64_map_clear(&binary->bare_names);
    free(binary);
}
