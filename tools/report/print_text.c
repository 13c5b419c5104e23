#include "tools/report/print.h"
#include "tools/report/print_cells.h"

#include <string.h>

enum {
    BINARIES_LISTED = 12,
    BRANCH_NAME_WIDTH = 48,
};
#define SHARE_FOR_DETAIL 0.05

static void print_branches(FILE *out, const json_t *binary, const char *key, const char *title)
{
    if (has_rows(binary, key))
        fprintf(out, "\n  %s\n  %12s %12s\n", title, "count", "mispredicts");
    each_row (row, binary, key) {
        const char *from = json_text_in(row, "from"), *to = json_text_in(row, "to");
        const char *outside = json_text_in(row, "outside");
        fprintf(out, "  %12.0f ", number(row, "count"));
        print_count(out, row, "mispredicts", 12);
        fputs("  ", out);
        print_name(out, from, BRANCH_NAME_WIDTH);
        if (strcmp(outside, "from") != 0)
            fprintf(out, "+%s", json_text_in(row, "from_offset"));
        fputs(" -> ", out);
        print_name(out, strcmp(from, to) == 0 && !*outside ? "" : to, BRANCH_NAME_WIDTH);
        if (strcmp(outside, "to") != 0)
            fprintf(out, "+%s", json_text_in(row, "to_offset"));
        fputc('\n', out);
    }
}

static void print_lines(FILE *out, const json_t *binary)
{
    if (has_rows(binary, "hottest_lines"))
        fprintf(out, "\n  Hottest source lines, of the %.0f%% of the counts that have one\n",
                percent(binary, "share_with_lines"));
    each_row (row, binary, "hottest_lines") {
        fprintf(out, "  %6.1f%%  ", percent(row, "share"));
        print_source_line(out, row);
        fputc('\n', out);
    }
}

static void print_noted(FILE *out, const json_t *binary, const char *title)
{
    if (has_rows(binary, "noted"))
        fprintf(out, "\n  %s\n", title);
    each_row (row, binary, "noted") {
        print_percent(out, row, "share", 9);
        fputs("  ", out);
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        fputc('\n', out);
        print_notes(out, row, 13);
    }
}

static void print_code(FILE *out, const json_t *binary)
{
    const json_t *code = json_object_get(binary, "code");
    if (!code)
        return;
    if (json_is_true(json_object_get(binary, "enough")))
        fprintf(out, "  The profile is good enough.\n");
    else
        fprintf(out, "  The profile is %s.\n", json_text_in(binary, "shortfall"));
    if (!has_number(code, "bytes_hit"))
        return;
    if (has_number(binary, "taken_per_1000"))
        fprintf(out, "  Of 1,000 instructions, %.1f are taken branches.\n",
                number(binary, "taken_per_1000"));
    fprintf(out,
            "  Of %.1f KiB of code, %.1f KiB on %.0f pages ran; 99%% of the counts lie in %.1f "
            "KiB, and on %.0f pages.\n\n  %7s %7s %12s  section\n",
            number(code, "bytes") / 1024, number(code, "bytes_hit") / 1024,
            number(code, "pages_hit"), number(code, "hot_bytes") / 1024, number(code, "hot_pages"),
            "counts", "ran", "bytes");
    each_row (row, binary, "sections")
        fprintf(out, "  %6.1f%% %6.1f%% %12.0f  %s\n", percent(row, "share"),
                percent(row, "utilisation"), number(row, "bytes"), json_text_in(row, "name"));
}

static void print_binary(FILE *out, const json_t *binary)
{
    fprintf(out, "\n%s\n", json_text_in(binary, "path"));
    print_code(out, binary);
    fprintf(out, "\n  Functions, by %s\n", json_text_in(binary, "functions_by"));
    each_row (row, binary, "functions") {
        fprintf(out, "  %6.1f%%  ", percent(row, "share"));
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        fputc('\n', out);
    }
    print_noted(out, binary, "Not profiled, or not optimised");
    print_lines(out, binary);
    print_branches(out, binary, "hottest_branches", "Hottest branches");
    print_branches(out, binary, "most_mispredicted", "Most mispredicted");
}

static void print_list(FILE *out, const json_t *profile)
{
    fprintf(out, "%s: %.0f samples, %.0f branches\n\n  %7s %10s %9s\n",
            json_text_in(profile, "input"), number(profile, "samples"), number(profile, "branches"),
            "share", "functions", "density");
    size_t count = 0;
    each_row (row, profile, "binaries") {
        if (++count > BINARIES_LISTED)
            continue;
        if (json_object_get(row, "density"))
            fprintf(out, "  %6.1f%% %10.0f %9.1f  %s\n", percent(row, "share"),
                    number(row, "functions_hit"), number(row, "density"),
                    json_text_in(row, "name"));
        else
            fprintf(out, "  %6.1f%% %20s  %s: %s\n", percent(row, "share"), "",
                    json_text_in(row, "name"), json_text_in(row, "problem"));
    }
    if (count > BINARIES_LISTED)
        fprintf(out, "  and %zu more; --json lists all\n", count - BINARIES_LISTED);
}

static void print_profile(FILE *out, const json_t *profile)
{
    if (number(profile, "samples") + number(profile, "branches") > 0)
        print_list(out, profile);
    bool first = true;
    each_row (row, profile, "binaries") {
        if (!json_object_get(row, "functions") ||
            (!first && number(row, "share") < SHARE_FOR_DETAIL))
            continue;
        print_binary(out, row);
        first = false;
    }
}

static void print_change(FILE *out, const char *label, const json_t *a, const json_t *b,
                         const char *key, int decimals)
{
    if (!has_number(a, key) || !has_number(b, key))
        return;
    fprintf(out, "  %-40s %10.*f -> %10.*f", label, decimals, number(a, key), decimals,
            number(b, key));
    if (number(a, key) > 0)
        fprintf(out, "  %+6.1f%%", 100 * (number(b, key) / number(a, key) - 1));
    fputc('\n', out);
}

static void print_changes(FILE *out, const json_t *a, const json_t *b)
{
    const json_t *code_a = json_object_get(a, "code"), *code_b = json_object_get(b, "code");
    print_change(out, "taken branches in 1,000 instructions", a, b, "taken_per_1000", 1);
    print_change(out, "of those, jumps", a, b, "jumps_per_1000", 1);
    print_change(out, "pages touched", code_a, code_b, "pages_hit", 0);
    print_change(out, "pages with 99% of the counts", code_a, code_b, "hot_pages", 0);
    print_change(out, "bytes with 99% of the counts", code_a, code_b, "hot_bytes", 0);
}

static const json_t *binary_at(const json_t *profile, const json_t *comparison, const char *key)
{
    return json_array_get(json_object_get(profile, "binaries"), (size_t)number(comparison, key));
}

static void print_comparison(FILE *out, const json_t *comparison, const json_t *profiles)
{
    const json_t *a = binary_at(json_array_get(profiles, 0), comparison, "a_index");
    const json_t *b = binary_at(json_array_get(profiles, 1), comparison, "b_index");
    fprintf(out, "%s against %s: functions overlap by %.1f%%", json_text_in(comparison, "a"),
            json_text_in(comparison, "b"), percent(comparison, "function_overlap"));
    if (json_is_real(json_object_get(comparison, "edge_overlap")))
        fprintf(out, ", edges by %.1f%%", percent(comparison, "edge_overlap"));
    fputc('\n', out);
    print_changes(out, a, b);
    if (has_rows(comparison, "moved"))
        fputs("\n  Shares that changed most\n", out);
    each_row (row, comparison, "moved") {
        fprintf(out, "  %+6.1f  %5.1f%% -> %5.1f%%  ", percent(row, "change"), percent(row, "a"),
                percent(row, "b"));
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        fputc('\n', out);
    }
    print_noted(out, b, "Not profiled, or not optimised, in the second");
    fputc('\n', out);
}

void print_text(FILE *out, const json_t *report)
{
    const json_t *profiles = json_object_get(report, "profiles");
    const json_t *first = json_array_get(profiles, 0);
    if (json_object_get(first, "chosen")) {
        each_row (profile, report, "profiles")
            print_chosen(out, profile);
    } else if (json_object_get(report, "diff")) {
        each_row (comparison, report, "diff")
            print_comparison(out, comparison, profiles);
    } else {
        print_profile(out, first);
    }
}
