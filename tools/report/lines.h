// Counts by source line: for one function, and the hottest of a binary.
#pragma once

#include "tools/report/sources.h"
#include "tools/report/study.h"

struct line_total {
    struct source_line line;
    double weight;
    uint64_t count; // of its most frequent instruction; or all its plain samples
    // The function that has its heaviest instruction.
    const struct profiled_function *function;
    double heaviest_instruction;
};

// All zeros is empty.
struct line_totals {
    VECTOR(struct line_total) lines; // in the order that they were first added
    struct u64_map index_of;         // a line's key -> its index, plus 1
};

void line_totals_add(struct line_totals *totals, struct source_line line,
                     const struct profiled_function *function,
                     const struct counted_instruction *insn);
void line_totals_deinit(struct line_totals *totals);

// The rows of a function's source, file by file, with short gaps filled in. Afterwards
// lines_row_of() gives the index of a line's row.
json_t *lines_in_order(struct line_totals *totals, struct sources *sources, bool has_counts);
size_t lines_row_of(const struct line_totals *totals, struct source_line line);

// Adds "hottest_lines" and "share_with_lines" to the binary's row.
void lines_add_hottest(const struct study *study, struct sources *sources, size_t top);
