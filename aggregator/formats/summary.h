// summary.json. docs/formats.md lists its fields; released ones keep their names and meanings.
#pragma once

#include "aggregator/resolve/result/result.h"

#include <jansson.h>
#include <stdio.h>

#define SUMMARY_FILE_NAME "summary.json"

// How the latest run was made.
struct run_description {
    char *const *command; // ends with NULL; may be NULL
    const char *target, *source, *event, *reason, *tracker, *tracker_reason;
    const char *ended_by; // NULL while it goes on
    bool kernel;
    bool failed_at_once; // the program exited with an error at once, as on a bad argument
    bool lacks_named;    // a binary that the user named got no profile
};

void summary_write(FILE *out, const struct run_description *run, const struct profile *profile,
                   const result_list *results);

// The field `check` of a binary.
json_t *summary_of_check(const struct self_check *check);
json_t *summary_of_novelty(struct convergence convergence);

// A row of an earlier summary. Only plain file names with one of our extensions are believed.
struct earlier_row {
    char *tag; // see binary_id_tag()
    char *first_path;
    uint64_t samples;
    bool was_profiled;           // got all the files that were asked for
    bool is_complete;            // has every field that this release writes
    struct binary_result result; // without binary, name, path and problem
};

typedef VECTOR(struct earlier_row) earlier_summary;

// Appends the rows. False, with none, if the file is not a summary.
bool summary_read(int fd, earlier_summary *rows, bool *run_failed);
void earlier_summary_free(earlier_summary *rows);
