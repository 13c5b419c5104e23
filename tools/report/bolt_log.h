// What `llvm-bolt -v=1` printed about single functions.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct bolt_remark {
    char *symbol;            // as in an .fdata
    const char *explanation; // NULL if the line only shows that the binary has this function
    char *line;              // as BOLT printed it; NULL without an explanation
};

// All zeros is empty.
struct bolt_log {
    char *path;
    VECTOR(struct bolt_remark) remarks; // the first of each kind for each function
};

typedef VECTOR(struct bolt_log) bolt_log_list;

// Appends one. It fails for a file with no line from BOLT.
MUST_USE struct error *bolt_log_read(bolt_log_list *logs, const char *path);
void bolt_log_list_free(bolt_log_list *logs);
