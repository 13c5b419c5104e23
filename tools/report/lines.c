#include "tools/report/lines.h"

#include "aggregator/formats/json.h"
#include "tools/report/names.h"

enum {
    LONGEST_GAP_FILLED = 4,
};

void line_totals_add(struct line_totals *totals, struct source_line line,
                     const struct profiled_function *function,
                     const struct counted_instruction *insn)
{
    uint64_t *index = &u64_map_insert(&totals->index_of, source_line_key(line))->count;
    if (!*index) {
        vector_push(&totals->lines, (struct line_total){line, .function = function});
        *index = totals->lines.count;
    }
    struct line_total *total = &totals->lines.items[*index - 1];
    total->weight += insn->weight;
    if (!function->binary->has_runs)
        total->count += insn->count;
    else if (insn->count > total->count)
        total->count = insn->count;
    if (insn->weight > total->heaviest_instruction) {
        total->heaviest_instruction = insn->weight;
        total->function = function;
    }
}

void line_totals_deinit(struct line_totals *totals)
{
    vector_free(&totals->lines);
    u64_map_clear(&totals->index_of);
}

static int by_place(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    return COMPARE(source_line_key(a->line), source_line_key(b->line));
}

static void fill_gap(json_t *rows, struct sources *sources, struct source_line before,
                     struct source_line after)
{
    if (before.file != after.file || after.number - before.number > LONGEST_GAP_FILLED + 1)
        return;
    while (++before.number < after.number) {
        json_auto_t *row = sources_describe(sources, before);
        if (json_is_string(json_object_get(row, "text")))
            json_array_append(rows, row);
    }
}

json_t *lines_in_order(struct line_totals *totals, struct sources *sources, bool has_counts)
{
    double sum = 0;
    vector_each (total, &totals->lines)
        sum += total->weight;
    vector_sort(&totals->lines, by_place);
    json_t *rows = json_array();
    vector_each (total, &totals->lines) {
        if (total > totals->lines.items)
            fill_gap(rows, sources, total[-1].line, total->line);
        json_t *row = sources_describe(sources, total->line);
        json_object_set_new(row, "count", has_counts ? json_count(total->count) : json_null());
        json_object_set_new(row, "share", sum > 0 ? json_real(total->weight / sum) : json_null());
        json_array_append_new(rows, row);
        u64_map_insert(&totals->index_of, source_line_key(total->line))->count =
            json_array_size(rows);
    }
    return rows;
}

size_t lines_row_of(const struct line_totals *totals, struct source_line line)
{
    return u64_map_find(&totals->index_of, source_line_key(line))->count - 1;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct line_total *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: by_place(a, b);
}

void lines_add_hottest(const struct study *study, struct sources *sources, size_t top)
{
    AUTO(line_totals_deinit) struct line_totals totals = {0};
    double sum = 0;
    vector_each (part, &study->table->functions) {
        const struct profiled_function *function = study_find(study, part);
        if (!function)
            continue;
        AUTO_VECTOR instruction_list instructions = study_instructions(study, part);
        vector_each (insn, &instructions) {
            if (!insn->count)
                continue;
            sum += insn->weight;
            struct source_line line = sources_find(sources, insn->address);
            if (line.file)
                line_totals_add(&totals, line, function, insn);
        }
    }
    vector_sort(&totals.lines, heaviest_first);
    json_t *rows = json_array();
    for (size_t i = 0; i < totals.lines.count && i < top; i++) {
        const struct line_total *total = &totals.lines.items[i];
        json_t *row = sources_describe(sources, total->line);
        json_object_set_new(row, "share", json_real(total->weight / sum));
        json_object_set_new(row, "function", names_shown(study->view, total->function->symbol));
        json_array_append_new(rows, row);
    }
    double known = 0;
    vector_each (total, &totals.lines)
        known += total->weight;
    json_object_set_new(study->view->row, "hottest_lines", rows);
    json_object_set_new(study->view->row, "share_with_lines",
                        sum > 0 ? json_real(known / sum) : json_null());
}
