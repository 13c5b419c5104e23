#include "aggregator/formats/json.h"
#include "base/memory.h"
#include "tools/report/print.h"

#include <stdbool.h>
#include <string.h>

enum {
    BINARIES_LISTED = 12,
    NAME_WIDTH = 100,
    BRANCH_NAME_WIDTH = 48,
};
#define SHARE_FOR_DETAIL 0.05

static double number(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static double percent(const json_t *row, const char *key)
{
    return 100 * number(row, key);
}

#define each_row(row, object, key)                                                                 \
    for (const json_t *rows_##row = json_object_get(object, key), *row = NULL; rows_##row;         \
         rows_##row = NULL)                                                                        \
        for (size_t index_##row = 0; (row = json_array_get(rows_##row, index_##row)); index_##row++)

static bool is_inside_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

// A long name loses its middle, as the end tells a stub, a cold part or a method from its kin.
static void print_name(FILE *out, const char *name, size_t width)
{
    size_t length = strlen(name);
    if (length <= width) {
        fputs(name, out);
        return;
    }
    size_t head = width - width / 4 - strlen("..."), tail = length - width / 4;
    while (is_inside_character(name[head]))
        head--;
    while (is_inside_character(name[tail]))
        tail++;
    fprintf(out, "%.*s...%s", (int)head, name, name + tail);
}

static void print_branches(FILE *out, const json_t *binary, const char *key, const char *title)
{
    if (json_array_size(json_object_get(binary, key)))
        fprintf(out, "\n  %s\n  %12s %12s\n", title, "count", "mispredicts");
    each_row (row, binary, key) {
        const char *from = json_text_in(row, "from"), *to = json_text_in(row, "to");
        fprintf(out, "  %12.0f %12.0f  ", number(row, "count"), number(row, "mispredicts"));
        print_name(out, from, BRANCH_NAME_WIDTH);
        fprintf(out, "+%s -> ", json_text_in(row, "from_offset"));
        print_name(out, strcmp(from, to) == 0 ? "" : to, BRANCH_NAME_WIDTH);
        fprintf(out, "+%s\n", json_text_in(row, "to_offset"));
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

static void print_comparison(FILE *out, const json_t *comparison)
{
    fprintf(out, "%s against %s: functions overlap by %.1f%%", json_text_in(comparison, "a"),
            json_text_in(comparison, "b"), percent(comparison, "function_overlap"));
    if (json_is_real(json_object_get(comparison, "edge_overlap")))
        fprintf(out, ", edges by %.1f%%", percent(comparison, "edge_overlap"));
    fputc('\n', out);
    each_row (row, comparison, "moved") {
        fprintf(out, "  %+6.1f  %5.1f%% -> %5.1f%%  ", percent(row, "change"), percent(row, "a"),
                percent(row, "b"));
        print_name(out, json_text_in(row, "name"), NAME_WIDTH);
        fputc('\n', out);
    }
    fputc('\n', out);
}

void print_text(FILE *out, const json_t *report)
{
    each_row (comparison, report, "diff")
        print_comparison(out, comparison);
    if (!json_object_get(report, "diff"))
        print_profile(out, json_array_get(json_object_get(report, "profiles"), 0));
}
