#include "base/task.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>

// Of /proc/PID/stat, numbered as in proc(5).
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_EXIT_SIGNAL = 38,
    FIELD_PROCESSOR = 39,
};

enum {
    KERNEL_THREAD_FLAG = 0x200000,
};

bool task_read_status(struct task_id task, struct task_status *status)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/stat", task.process, task.thread);
    // The thread's name, in parentheses, may itself contain ')'.
    char *at = text ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 3)
        return false;
    char state = at[2];
    at += 3;
    uint64_t fields[FIELD_PROCESSOR + 1];
    for (int i = FIELD_STATE + 1; i <= FIELD_PROCESSOR; i++)
        fields[i] = strtoull(at, &at, 10);
    *status = (struct task_status){state,
                                   (long)fields[FIELD_THREADS],
                                   fields[FIELD_START_TIME],
                                   fields[FIELD_MINOR_FAULTS] + fields[FIELD_USER_TIME] +
                                       fields[FIELD_SYSTEM_TIME],
                                   (int)fields[FIELD_PROCESSOR],
                                   (int)fields[FIELD_EXIT_SIGNAL],
                                   (pid_t)fields[FIELD_PARENT],
                                   fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG};
    return true;
}

struct task_times task_read_times(struct task_id task)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/schedstat", task.process, task.thread);
    struct task_times times = {0};
    if (text) {
        char *rest;
        times.running = strtoull(text, &rest, 10);
        times.waiting = strtoull(rest, &rest, 10);
        times.turns = strtoull(rest, NULL, 10);
    }
    return times;
}

static uint64_t number_after(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

static uint64_t mask_after(const char *text, const char *label)
{
    return number_after(text, label, 16);
}

bool task_read_signals(struct task_id task, struct task_signals *signals)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/status", task.process, task.thread);
    if (!text)
        return false;
    uint64_t harmless =
        signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);
    uint64_t blocked = mask_after(text, "\nSigBlk:"), handled = mask_after(text, "\nSigCgt:");
    bool is_filtered = number_after(text, "\nSeccomp:", 10) == SECCOMP_MODE_FILTER;
    *signals = (struct task_signals){
        .own = mask_after(text, "\nSigPnd:") & ~blocked,
        .shared = mask_after(text, "\nShdPnd:") & ~blocked,
        .blocked = blocked,
        .ignored = mask_after(text, "\nSigIgn:") | (harmless & ~handled),
        .handled = handled,
        .owner = (uid_t)number_after(text, "\nUid:", 10),
        .seccomp_filters = (long)number_after(text, "\nSeccomp_filters:", 10) ?: is_filtered,
        .is_running = strstr(text, "\nState:\tR"),
        .sleeps = number_after(text, "\nvoluntary_ctxt_switches:", 10),
        .preemptions = number_after(text, "\nnonvoluntary_ctxt_switches:", 10),
    };
    return true;
}

bool task_has_signal(struct task_id task, int in_hand)
{
    struct task_signals signals;
    return !task_read_signals(task, &signals) ||
           ((signals.own | signals.shared | signal_bit(in_hand)) & ~signals.ignored);
}

bool task_group_is_stopping(struct task_id task)
{
    AUTO_VECTOR pid_list threads = {0};
    task_list_threads(task.process, &threads);
    struct task_status status;
    vector_each (thread, &threads) {
        if (task_read_status((struct task_id){task.process, *thread}, &status) &&
            status.state != 't' && !task_has_ended(&status))
            return status.state == 'T';
    }
    return false;
}

static void list_numbers(const char *path, pid_list *numbers)
{
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number)
            vector_push(numbers, number);
    }
    closedir(directory);
}

void task_list_processes(pid_list *processes)
{
    list_numbers("/proc", processes);
}

void task_list_threads(pid_t process, pid_list *threads)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", process);
    list_numbers(path, threads);
}

struct task_id task_alive_in(pid_t process)
{
    struct task_id leader = {process, process};
    struct task_status status;
    if (!task_read_status(leader, &status) || !task_has_ended(&status))
        return leader;
    AUTO_VECTOR pid_list threads = {0};
    task_list_threads(process, &threads);
    return threads.count > 1 ? (struct task_id){process, threads.items[1]} : leader;
}

bool task_has_memory(struct task_id task)
{
    AUTO_FREE char *sizes = file_read_text(TASK_PATH "/statm", task.process, task.thread);
    return sizes && strtoull(sizes, NULL, 10) > 0;
}

int task_open_memory(struct task_id task)
{
    char path[64];
    snprintf(path, sizeof path, TASK_PATH "/mem", task.process, task.thread);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool task_list_children(struct task_id task, pid_list *children)
{
    AUTO_FREE char *text = file_read_text(TASK_PATH "/children", task.process, task.thread);
    pid_t child;
    for (char *at = text; at && (child = (pid_t)strtol(at, &at, 10));)
        vector_push(children, child);
    return text;
}
