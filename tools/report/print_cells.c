#include "tools/report/print_cells.h"

#include <string.h>

void print_count(FILE *out, const json_t *row, const char *key, int width)
{
    if (has_number(row, key))
        fprintf(out, "%*.0f", width, number(row, key));
    else
        fprintf(out, "%*s", width, "-");
}

void print_percent(FILE *out, const json_t *row, const char *key, int width)
{
    if (has_number(row, key))
        fprintf(out, "%*.1f%%", width - 1, percent(row, key));
    else
        fprintf(out, "%*s", width, "-");
}

static bool is_inside_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

// A long name loses its middle, as the end tells a stub, a cold part or a method from its kin.
void print_name(FILE *out, const char *name, size_t width)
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

void print_source_line(FILE *out, const json_t *line)
{
    const char *path = json_text_in(line, "file"), *slash = strrchr(path, '/');
    const char *text = json_text_in(line, "text");
    fprintf(out, "%s:%.0f%s", slash ? slash + 1 : path, number(line, "line"), *text ? "  " : "");
    print_name(out, text + strspn(text, " "), NAME_WIDTH);
}

void print_notes(FILE *out, const json_t *function, int indent)
{
    each_row (note, function, "notes") {
        fprintf(out, "%*s%s.\n", indent, "", json_text_in(note, "text"));
        if (*json_text_in(note, "log"))
            fprintf(out, "%*s  %s\n", indent, "", json_text_in(note, "log"));
    }
}
