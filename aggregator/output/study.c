#include "aggregator/output/study.h"

bool study_binary(struct study *study, struct binary_result *result,
                  const string_list *debug_directories)
{
    if (!result->binary->image) {
        result->problem = xstrdup(result->binary->problem);
        return false;
    }
    struct linked_profile *linked = &study->linked;
    AUTO_ERROR struct error *problem =
        linked_profile_init(linked, result->binary, debug_directories);
    if (problem) {
        result->problem = TAKE(problem->message);
        return false;
    }
    edges_derive(linked, &study->edges);
    result->analysed = true;
    result->coverage = coverage_measure(linked, &study->edges);
    result->symbols = linked->functions.symbol_source;
    result->has_relocations = linked->functions.has_relocations;
    result->translated = linked->functions.bat.count;
    if (linked->functions.debug_file)
        result->debug_file = xstrdup(linked->functions.debug_file->path);
    result->dropped = linked->dropped;
    linked->dropped = (counter_set){0};
    if (study->edges.count || linked->samples.count)
        return true;
    result->problem = xstrdup("none of its counts fall in a function");
    return false;
}

void study_deinit(struct study *study)
{
    vector_free(&study->edges);
    linked_profile_deinit(&study->linked);
}

const char *study_objection(const struct study *study, const struct format *format)
{
    const struct function_table *table = &study->linked.functions;
    if (table->is_bolted && !table->bat.count)
        return "llvm-bolt has already rewritten it, and left no table that leads back to the "
               "original; "
               "record the original, or run llvm-bolt with --enable-bat";
    if (format->bit != FORMAT_PREAGG)
        return NULL;
    if (table->is_bolted)
        return "preagg needs the original's addresses, which llvm-bolt's table does not give; use "
               "fdata";
    return table->symbol_source == SYMBOLS_KALLSYMS
               ? "preagg needs link addresses, which only a vmlinux gives"
               : NULL;
}
