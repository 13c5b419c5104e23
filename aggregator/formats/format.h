// The formats that can be written for each binary. To add one, define its descriptor in a file of
// its own, and list that in format.c.
#pragma once

#include "aggregator/formats/next_step.h"
#include "aggregator/resolve/result/resolved_binary.h"

#include <stdio.h>

// What a binary's files are written from.
struct format_input {
    struct resolved_binary *resolved;
    struct binary_result *result; // a format may add to its notes
    struct compiler_options options;
    struct error *objection; // the first reason why a format did not suit the binary
};

struct format {
    const char *name; // on the command line; a format of two files has two descriptors of one name
    const char *extension;
    enum compiler compiler; // whose source positions it needs; COMPILER_NONE if it goes by address
    bool needs_build_flags; // besides those for source positions
    bool outlives_build;    // it goes by names, lines or hashes
    bool has_contexts;      // so that call chains are of use to it
    // If the preferred format is written too, only its next step is shown. May be NULL.
    const struct format *preferred;

    // Fails if this machine lacks a program that the format needs. Optional.
    struct error *(*check_tools)(void);
    // Returns why the format does not suit the binary, or NULL. Optional.
    const char *(*objection)(const struct resolved_binary *resolved);
    // An error is an objection too, and comes before anything is written. The caller checks `out`.
    struct error *(*write)(FILE *out, const struct format_input *input);
    // Fills a zeroed `step` with what the user does with the file at `path`.
    void (*advise)(struct next_step *step, const char *path, const struct binary_result *result);
};

// False if the format did not suit the binary after all, which `input` then says.
MUST_USE bool format_write(const struct format *format, FILE *out, struct format_input *input);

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
// Parses names separated by commas, and checks that each format's tools are installed.
MUST_USE struct error *format_set_parse(const char *list, format_set *set);
format_set format_set_of_files(const string_list *names);
// Whether any is for a compiler, and so of use only if the binary was built for it.
bool format_set_has_compiler(format_set set);
bool format_set_has_contexts(format_set set);
// Whether each is still of use for a later build of its binary.
bool format_set_outlives_build(format_set set);
