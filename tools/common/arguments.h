// Parses a command line as LLVM's tools do: an option has one dash or two, and its value follows
// "=" or a space. Names are never abbreviated, so a new option cannot change an old command.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

// Exactly one of the last four is set, or none for an option that is accepted and has no effect.
struct argument {
    const char *names; // separated by spaces; a letter comes first, and has a word after it
    const char *value; // its name in --help; NULL for a flag, which may still take =0 or =1
    const char *help;  // NULL hides it
    bool *flag;
    const char **text;
    string_list *list;
    const char *refusal; // why it cannot be honoured, and what to do instead
};

struct command_line {
    const char *usage, *description;
    const struct argument *arguments; // ends with a zeroed one
};

// Appends what is not an option to `operands`. Exits after --help and --version.
MUST_USE struct error *arguments_parse(const struct command_line *command, char **argv,
                                       string_list *operands);
