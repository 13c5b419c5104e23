// What our tools print on stderr.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

// Each tool defines this.
extern const char console_program[];

// Prints `console_program` and one line, with anything unprintable escaped.
PRINTF_LIKE(1) void console_say(const char *format, ...);
// The same without the prefix, indented.
PRINTF_LIKE(1) void console_detail(const char *format, ...);
// Prints the warnings, and empties the list.
void console_warn_of_each(string_list *warnings);
// Prints and frees the error; says whether there was one.
bool console_error(struct error *error);

static inline const char *build_id_text(const char *id)
{
    return *id ? id : "none";
}
