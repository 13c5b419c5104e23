// The formats that can be written for each binary. To add one, define its descriptor in a file of
// its own, and list that in format.c.
#pragma once

#include "aggregator/formats/next_step.h"
#include "aggregator/resolve/result/resolved_binary.h"

#include <stdio.h>

struct format {
    const char *name; // on the command line
    const char *extension;
    enum compiler compiler; // whose source positions it needs; COMPILER_NONE if it goes by address
    bool has_contexts;      // so that call chains are of use to it
    // If the preferred format is written too, only its next step is shown. May be NULL.
    const struct format *preferred;

    // Returns why the format does not suit the binary, or NULL. Optional.
    const char *(*objection)(const struct resolved_binary *resolved);
    void (*write)(FILE *out, struct resolved_binary *resolved);
    // Fills a zeroed `step` with what the user does with the file at `path`.
    void (*advise)(struct next_step *step, const char *path, const struct binary_result *result);
};

// A union of format_bit() values. The order is that of FORMATS in format.c.
typedef unsigned format_set;

format_set format_bit(const struct format *format);
// The one after `format` in the set, or the first if `format` is NULL. NULL after the last.
const struct format *format_next(format_set set, const struct format *format);

#define ALL_FORMATS (~(format_set)0)
#define format_each(format, set)                                                                   \
    for (const struct format *format = format_next(set, NULL); format;                             \
         format = format_next(set, format))

// NULL if the name has none of our extensions.
const struct format *format_of_file(const char *name);
// A new string that lists them all.
char *format_names(void);
// Parses names separated by commas.
MUST_USE struct error *format_set_parse(const char *list, format_set *set);
format_set format_set_of_files(const string_list *names);
bool format_set_has_compiler(format_set set);
bool format_set_has_contexts(format_set set);
