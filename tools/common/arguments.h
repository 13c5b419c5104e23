// Parses the command line of each of our tools, and prints its --help.
#pragma once

#include "base/error.h"
#include "base/task.h"

enum dialect {
    // An option has one dash or two, and its value follows "=" or a space. A flag may take =0 or
    // =1. Names are never abbreviated. Operands may come between options.
    DIALECT_LLVM,
    // Letters have one dash and may be joined, also to a value. Names have two, and may be
    // abbreviated. The first operand ends the options, as the rest are those of a program to run.
    DIALECT_GNU,
};

// Of the members after `help`, one is set, or none for an option that is accepted and has no
// effect.
struct argument {
    const char *names; // separated by spaces, the letter first; "" makes `help` a heading
    const char *value; // its name in --help; NULL for a flag
    const char *help;  // NULL hides it
    bool *flag;
    const char **text;
    string_list *list;
    uint64_t *positive;
    uint64_t *duration_ns; // given in seconds, or with a unit
    double *percentage;
    size_t *size;        // given with K, M, G or T, in powers of 1,024
    pid_list *pids;      // separated by commas or white space, as pgrep and pidof print them
    const char *refusal; // why it cannot be honoured, and what to do instead
};

struct command_line {
    enum dialect dialect;
    const char *usage, *description;
    const struct argument *arguments; // ends with a zeroed one
};

// Moves the operands to the front of `argv`, after its first word, and ends them with NULL. Exits
// after --help and --version.
MUST_USE struct error *arguments_parse(const struct command_line *command, char **argv);

// Parses a whole number above 0. The error names `option`.
MUST_USE struct error *value_positive(const char *option, const char *text, uint64_t *value);
// In nanoseconds; 0 unless the number has one of the units us, ms, s, m, h and d.
double value_with_time_unit(const char *text);
