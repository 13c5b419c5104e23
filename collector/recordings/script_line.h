// Takes one line of `perf script` apart. The text does not say which fields it has, so they are
// told by their looks.
#pragma once

#include "aggregator/model/event.h"

typedef VECTOR(struct branch) branch_list;

// What stands before the branch stack, or is the whole of a plain sample.
struct script_fields {
    const char *event; // NULL if there is none
    uint64_t period;   // of the event; 0 if there is none
    bool has_pid, has_ip;
    pid_t pid;
    run_addr ip;
    // The only field is all digits, and could be a pid, an address or a count.
    bool is_lone_number;
    bool is_empty;
};

// The parsers modify `text`, and their results point into it.

// False unless it has a pid, an address or nothing at all.
bool script_parse_fields(char *text, struct script_fields *fields);
// Where the first entry of a branch stack starts, or NULL.
char *script_find_stack(const char *line);
MUST_USE struct error *script_parse_stack(char *text, branch_list *stack);
// `text` starts with PERF_RECORD_. `*known` is false for a record that we do not need. `*thread` is
// the one that a fork starts, or 0.
MUST_USE struct error *script_parse_record(char *text, struct event *event, pid_t *thread,
                                           bool *known);
