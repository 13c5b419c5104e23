// Names come from profiled programs and may hold any bytes. These keep them plain text wherever
// they go. Each function returns a new string.
#pragma once

#include "base/vector.h"

#include <stdbool.h>

// Valid UTF-8 with no control characters: any other byte becomes \xNN.
char *text_printable(const char *text);
// One word for a POSIX shell that stands for exactly `text`, and is printable.
char *text_shell_word(const char *text);
// The last part of `path`, printable, and short enough to take a suffix within NAME_MAX.
char *text_file_name(const char *path);
// Printable, and neither split at a comma nor taken for a formula by a spreadsheet.
char *text_csv_field(const char *text);
// Lower-case hexadecimal.
char *text_hex(const void *bytes, size_t size);
char *text_join(const string_list *parts, const char *separator);

static inline bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}
