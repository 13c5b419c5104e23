#include "aggregator/resolve/compilers/idle_functions.h"

#include "aggregator/resolve/compilers/names.h"

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void idle_functions_list(const struct linked_profile *linked, string_list *names)
{
    if (!linked->traces.count)
        return;
    AUTO(u64_map_clear) struct u64_map ran = {0}, left_out = {0};
    vector_each (trace, &linked->traces) {
        if (trace->from.function)
            u64_map_insert(&ran, trace->from.function->start.v);
        if (trace->to.function)
            u64_map_insert(&ran, trace->to.function->start.v);
    }
    // By symbols and not by functions, as one function may have several names.
    AUTO(string_list_free) string_list idle = {0};
    vector_each (symbol, &linked->functions.symbols) {
        if (symbol->type != STT_FUNC || !*symbol->name)
            continue;
        AUTO_FREE char *name = xstrndup(symbol->name, name_length_for_llvm(symbol->name));
        if (u64_map_find(&ran, symbol->address.v))
            u64_map_insert(&left_out, hash_text(name));
        else
            vector_push(&idle, TAKE(name));
    }
    vector_each (name, &idle) {
        if (u64_map_find(&left_out, hash_text(*name)))
            continue;
        u64_map_insert(&left_out, hash_text(*name));
        vector_push(names, TAKE(*name));
    }
    vector_sort(names, compare_names);
}
