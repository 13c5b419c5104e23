// One profile as p2b-report shows it. The JSON is the model from which text and page are made;
// docs/formats.md lists its fields.
#pragma once

#include "tools/common/inputs.h"
#include "tools/report/binary_view.h"
#include "tools/report/bolt_log.h"

struct view_options {
    struct input_options input;
    size_t top;           // rows in each table, and listings of each binary in the page
    const char *function; // to show in full; may be NULL
    bolt_log_list bolt_logs;
    bool for_page;
    bool without_source_text;
    bool verdict_only; // spares the work on single functions
};

// All zeros before view_build().
struct view {
    json_t *json;
    binary_view_list binaries; // that have counts, by falling share
    bool has_mispredicts;
    string_list logs_used; // the paths of those that fit one of its binaries
};

// Prints what went wrong, and is then false.
bool view_build(struct view *view, const char *path, const struct view_options *options);
void view_deinit(struct view *view);
