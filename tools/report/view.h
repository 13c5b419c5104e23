// One profile as p2b-report shows it. The JSON is the model from which text and page are made;
// docs/formats.md lists its fields.
#pragma once

#include "tools/common/inputs.h"

#include <jansson.h>

struct view_options {
    struct input_options input;
    size_t top;     // rows in each table
    bool with_heat; // every bucket, for the page
};

// What a comparison needs of a binary, beyond the top rows.
struct binary_view {
    char *name;
    struct symbolized_profile counts;
    struct symbolized_profile
        time;                // bytes run, or samples, at offset 0 of each function; may be empty
    struct u64_map exported; // hash of a name that BOLT makes up -> the function's in .dynsym
};

// All zeros before view_build().
struct view {
    json_t *json;
    VECTOR(struct binary_view) binaries; // that have counts, by falling share
};

// Prints what went wrong, and is then false.
bool view_build(struct view *view, const char *path, const struct view_options *options);
void view_deinit(struct view *view);
