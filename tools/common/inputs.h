// Reads the inputs that a user named, and ties them to the binary that they named.
#pragma once

#include "aggregator/resolve/file_search.h"
#include "tools/common/fleet_inputs.h"

// All zeros is the default for each.
struct input_options {
    struct reading_options reading;
    size_t jobs;
    const char *binary, *debug_file, *package;
    bool ignore_build_id;
    string_list search_directories, debug_directories;
    struct fleet_choice fleet;
    string_list wanted; // if any, and no binary is named: the files whose pieces are of use
    // A binary that pieces have no counts of may be replaced with its newest build that they have.
    bool takes_earlier_build;
};

// All zeros before inputs_read().
struct inputs {
    struct loaded loaded;
    struct elf_image *image; // the binary that the user named
    struct binary *binary;   // its counts; NULL if none was named, or all inputs are .fdata
    const char *later_build; // the path that was named, if `image` is an earlier build instead
};

// How many threads may work at once.
size_t inputs_threads(const struct input_options *options);

// What an output holds, as far as that decides which files it may replace.
enum output_kind {
    OUTPUT_OTHER,
    OUTPUT_FDATA, // may be a sum that one of the inputs is part of
    OUTPUT_RAW,   // likewise
};

// Refuses an output that cannot be written, or that would replace a perf.data or a binary. Raw
// counts and inputs may be replaced only by a file of the same kind.
MUST_USE struct error *inputs_check_output(const string_list *paths, const char *output,
                                           enum output_kind kind);

// The caller closes the image, even after a failure.
MUST_USE struct error *inputs_open_binary(const struct input_options *options,
                                          struct elf_image **image);

// Prints the inputs' warnings. If a binary is named and nothing matches, it prints what the inputs
// hold instead, and fails. With none named, it looks for them all if `locate` is set.
bool inputs_read(struct inputs *inputs, const string_list *paths,
                 const struct input_options *options, bool locate);
void inputs_deinit(struct inputs *inputs);
void input_options_deinit(struct input_options *options);
