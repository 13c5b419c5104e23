#include "tools/report/print.h"
#include "tools/report/print_cells.h"

#include <string.h>

enum {
    INSTRUCTION_WIDTH = 36,
    CALLEE_WIDTH = 60,
};

static void print_figures(FILE *out, const json_t *function)
{
    if (has_number(function, "share"))
        fprintf(out, "  %.1f%% of %s", percent(function, "share"),
                json_text_in(function, "binary"));
    else
        fprintf(out, "  In %s", json_text_in(function, "binary"));
    if (has_number(function, "bytes"))
        fprintf(out, "; %.0f bytes at %s", number(function, "bytes"),
                json_text_in(function, "address"));
    if (has_number(function, "calls"))
        fprintf(out, "; %.0f calls", number(function, "calls"));
    fputc('\n', out);
    if (has_number(function, "taken_per_1000"))
        fprintf(out, "  Of 1,000 instructions, %.1f are taken branches.\n",
                number(function, "taken_per_1000"));
    if (has_number(function, "pages"))
        fprintf(out, "  Cache lines touched: %.0f. Pages touched: %.0f.\n",
                number(function, "cache_lines"), number(function, "pages"));
    print_notes(out, function, 2);
}

static void print_calls(FILE *out, const json_t *function, const char *key, const char *title)
{
    if (has_rows(function, key))
        fprintf(out, "\n  %s\n", title);
    each_row (row, function, key) {
        const char *binary = json_text_in(row, "binary");
        fprintf(out, "  %12.0f  ", number(row, "count"));
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        if (*binary && strcmp(binary, json_text_in(function, "binary")) != 0)
            fprintf(out, "  in %s", binary);
        fputc('\n', out);
    }
}

static void print_source(FILE *out, const json_t *function)
{
    const char *file = "";
    each_row (line, function, "lines") {
        if (number(line, "count") == 0)
            continue;
        if (strcmp(file, json_text_in(line, "file")) != 0) {
            file = json_text_in(line, "file");
            fprintf(out, "\n  %s%s\n", file,
                    json_object_get(line, "stale") ? " (changed since the binary was built)" : "");
        }
        print_percent(out, line, "share", 9);
        print_count(out, line, "count", 13);
        fprintf(out, " %6.0f  %s\n", number(line, "line"), json_text_in(line, "text"));
    }
}

static void print_instruction(FILE *out, const json_t *insn)
{
    const char *callee = json_text_in(insn, "refers_to");
    bool has_remark = *callee || has_number(insn, "probability") || number(insn, "mispredicts") > 0;
    if (has_number(insn, "samples"))
        print_count(out, insn, "samples", 22);
    else
        fprintf(out, "%22s", "");
    fprintf(out, "  %s  %-*s", json_text_in(insn, "address"), has_remark ? INSTRUCTION_WIDTH : 0,
            json_text_in(insn, "text"));
    if (*callee) {
        fputc(' ', out);
        print_name(out, callee, CALLEE_WIDTH);
    }
    if (has_number(insn, "probability"))
        fprintf(out, " taken %.1f%%", percent(insn, "probability"));
    if (number(insn, "mispredicts") > 0)
        fprintf(out, " (%.0f mispredicts)", number(insn, "mispredicts"));
    fputc('\n', out);
    each_row (target, insn, "targets") {
        fprintf(out, "%34s%5.1f%% to %s", "", percent(target, "share"),
                json_text_in(target, "target"));
        print_name(out, json_text_in(target, "refers_to"), CALLEE_WIDTH);
        fputc('\n', out);
    }
}

static void print_block(FILE *out, const json_t *block, const json_t *lines)
{
    print_percent(out, block, "share", 9);
    print_count(out, block, "count", 13);
    fprintf(out, "  block %s%s\n", json_text_in(block, "address"),
            json_object_get(block, "cold_part") ? ", in the cold part" : "");
    const json_t *last_line = NULL;
    each_row (insn, block, "instructions") {
        const json_t *line =
            has_number(insn, "line") ? json_array_get(lines, (size_t)number(insn, "line")) : NULL;
        if (line && line != last_line) {
            fprintf(out, "%24s# ", "");
            print_source_line(out, line);
            fputc('\n', out);
            last_line = line;
        }
        print_instruction(out, insn);
    }
}

// A run of blocks with no counts takes one line, unless the function has no other blocks.
static void print_blocks(FILE *out, const json_t *function)
{
    if (!has_rows(function, "blocks"))
        return;
    fprintf(out, "\n%9s%13s\n", "share", "count");
    const json_t *blocks = json_object_get(function, "blocks");
    bool has_counts = false;
    each_row (block, function, "blocks")
        has_counts |= number(block, "count") > 0;
    for (size_t at = 0, total = json_array_size(blocks); at < total;) {
        const json_t *first = json_array_get(blocks, at);
        if (!has_counts || number(first, "count") > 0) {
            print_block(out, first, json_object_get(function, "lines"));
            at++;
            continue;
        }
        double bytes = 0;
        while (at < total && number(json_array_get(blocks, at), "count") == 0)
            bytes += number(json_array_get(blocks, at++), "bytes");
        fprintf(out, "%24s(%.0f bytes from %s have no counts)\n", "", bytes,
                json_text_in(first, "address"));
    }
}

static void print_lack_of_lines(FILE *out, const json_t *profile, const json_t *function)
{
    each_row (binary, profile, "binaries") {
        if (strcmp(json_text_in(binary, "name"), json_text_in(function, "binary")) == 0 &&
            *json_text_in(binary, "lines_problem") && !has_rows(function, "lines"))
            fprintf(out, "  No source lines: %s.\n", json_text_in(binary, "lines_problem"));
    }
}

void print_chosen(FILE *out, const json_t *profile)
{
    if (!has_rows(profile, "chosen"))
        fprintf(out, "%s has no such function\n\n", json_text_in(profile, "input"));
    each_row (function, profile, "chosen") {
        fprintf(out, "%s: %s\n", json_text_in(profile, "input"), json_text_in(function, "name"));
        print_figures(out, function);
        print_lack_of_lines(out, profile, function);
        print_calls(out, function, "callers", "Callers");
        print_calls(out, function, "callees", "Callees");
        print_source(out, function);
        print_blocks(out, function);
        fputc('\n', out);
    }
    if (has_rows(profile, "similar"))
        fputs("Other functions with that in their name\n", out);
    each_row (row, profile, "similar") {
        fprintf(out, "  %6.1f%%  ", percent(row, "share"));
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        fputc('\n', out);
    }
}
