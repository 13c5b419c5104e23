// Starts the programs that we need and waits for them. A signal that would end us becomes an error
// with the code EINTR instead, once all our descendants have been ended.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct child_plan {
    char *const *argv;
    const char *program;            // NULL to look for argv[0] in PATH
    int input, output, errors;      // descriptors; -1 for /dev/null
    const string_list *environment; // NAME=VALUE, besides our own; may be NULL
    bool is_pinned;                 // to the last CPU that we may use
    // Runs in the child, and may be NULL. Sets errno if it fails.
    bool (*prepare)(const void *context);
    const void *context;
};

struct child {
    pid_t pid;  // 0 once it has ended
    int mounts; // its mount namespace
    uint64_t started_at;
    // Known once it has ended.
    int status; // as waitpid() gives it
    double wall_seconds, cpu_seconds;
    bool timed_out;
};

void children_init(void);
MUST_USE struct error *child_start(struct child *child, const struct child_plan *plan);
// Waits for all. After `timeout_seconds`, unless that is 0, all our descendants are ended.
MUST_USE struct error *children_wait(struct child *children, size_t count, double timeout_seconds);
// Ends what a run has left behind, since a server that lived on would answer in place of the next
// version. Returns the CPU seconds of all the processes that no parent waited for.
double children_end_leftovers(void);
// Runs a tool with no input, and with all its output in the file `log`. If it fails, the error
// starts with `title`, and the end of the log is printed.
MUST_USE struct error *child_run_tool(const char *title, char *const *argv,
                                      const string_list *environment, const char *log);

// A new string, such as "exited with status 1".
char *child_describe_end(const struct child *child);
void child_print_last_lines(const char *log);

MUST_USE struct error *children_check_interruption(void);
// If a signal has come, dies by it.
void children_pass_on_interruption(void);
