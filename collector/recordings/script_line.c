#include "collector/recordings/script_line.h"

#include "base/lines.h"
#include "collector/perf/events/records.h"

#include <ctype.h>
#include <sys/sysmacros.h>

enum {
    SHORTEST_ADDRESS = 3, // digits
    ADDRESS_WIDTH = 16,
};

static bool skip(char **at, const char *text)
{
    size_t length = strlen(text);
    bool there = strncasecmp(*at, text, length) == 0;
    *at += there ? length : 0;
    return there;
}

// "PID" or "PID/TID".
static bool scan_task(char **at, const char *separator, pid_t *pid, pid_t *thread)
{
    uint64_t value = 0;
    bool negative = skip(at, "-");
    if (!scan_digits(at, 10, &value) || value > INT32_MAX)
        return false;
    *thread = *pid = negative ? -(pid_t)value : (pid_t)value;
    if (!skip(at, separator))
        return true;
    skip(at, "-");
    bool scanned = scan_digits(at, 10, &value);
    *thread = (pid_t)value;
    return scanned;
}

static bool scan_pid(char **at, const char *separator, pid_t *pid)
{
    pid_t thread;
    return scan_task(at, separator, pid, &thread);
}

static bool is_pid(char *word, pid_t *pid)
{
    return scan_pid(&word, "/", pid) && !*word;
}

static bool is_address(char *word, run_addr *address)
{
    return strlen(word) >= SHORTEST_ADDRESS && line_number(&word, 16, &address->v);
}

static bool is_time_or_cpu(const char *word)
{
    return (*word == '[' && isdigit((unsigned char)word[1])) ||
           (isdigit((unsigned char)*word) && strcmp(word + strspn(word, "0123456789."), ":") == 0);
}

// [COMM] [PID] [CPU] [TIME:] [PERIOD] [EVENT:] [IP [SYMBOL] [(FILE)]]
bool script_parse_fields(char *text, struct script_fields *fields)
{
    *fields = (struct script_fields){0};
    size_t count = 0;
    bool pid_is_past = false, last_was_pid = false;
    run_addr address = {0};
    char *previous = NULL;
    for (char *word, *gap = text; (word = line_word(&text)); count++, gap = text, previous = word) {
        size_t length = strlen(word);
        // perf pads an address and not a symbol, which may be called `add`.
        bool is_symbol = fields->has_ip && !last_was_pid && word == gap && length < ADDRESS_WIDTH;
        bool may_be_address = !is_symbol && is_address(word, &address);
        pid_t pid;
        if (is_time_or_cpu(word)) {
            pid_is_past = true;
            fields->has_ip = last_was_pid = false;
        } else if (word[length - 1] == ':' && length > 1) {
            word[length - 1] = '\0';
            fields->event = word;
            // The number before the event is its period, unless it was already taken for the pid.
            if (!previous || last_was_pid || !line_number(&previous, 10, &fields->period))
                fields->period = 0;
            word = line_word(&text);
            fields->has_ip = word && line_number(&word, 16, &fields->ip.v);
            return !word || fields->has_ip;
        } else if (!pid_is_past && !fields->has_pid && is_pid(word, &pid)) {
            *fields = (struct script_fields){
                .has_pid = true, .pid = pid, .has_ip = may_be_address, .ip = address};
            last_was_pid = true;
        } else if (may_be_address) {
            fields->ip = address;
            fields->has_ip = true;
            last_was_pid = false;
        } else if ((fields->has_ip || fields->has_pid) && word[strspn(word, "0123456789")]) {
            break; // a symbol, and not a short period
        }
    }
    fields->is_empty = !count;
    fields->is_lone_number = last_was_pid && count == 1;
    fields->has_ip &= !last_was_pid || fields->is_lone_number;
    return fields->is_empty || fields->has_pid || fields->has_ip;
}

char *script_find_stack(const char *line)
{
    for (const char *slash = line; (slash = strchr(slash, '/')); slash++) {
        if (slash[1] != '0' || (slash[2] | 0x20) != 'x')
            continue;
        // With -F dso each address is followed by its file, whose name may hold spaces.
        const char *start = slash;
        if (start > line && start[-1] == ')')
            start = memrchr(line, '(', (size_t)(slash - line)) ?: start;
        while (start > line && !isblank((unsigned char)start[-1]))
            start--;
        if (strncasecmp(start, "0x", 2) == 0)
            return (char *)start;
    }
    return NULL;
}

static bool scan_end_of_branch(char **at, run_addr *address)
{
    if (!scan_digits(at, 16, &address->v))
        return false;
    const char *close = **at == '(' ? strstr(*at, ")/") : NULL;
    *at += close ? close + 1 - *at : 0;
    return *(*at)++ == '/';
}

static uint64_t speculation_named(char *field)
{
    if (skip(&field, "SPEC_WRONG_PATH"))
        return BRANCH_WRONG_PATH;
    skip(&field, "NON_");
    return skip(&field, "SPEC_CORRECT_PATH") ? BRANCH_RIGHT_PATH : 0;
}

// PREDICTION/TRANSACTION/ABORT[/CYCLES[/TYPE/SPECULATION]], in one pass, as most of a file is this.
static bool scan_flags(char **at, uint64_t *flags)
{
    char *text = *at;
    int prediction = *text | 0x20;
    if (prediction != 'm' && prediction != 'p' && *text != '-')
        return false;
    *flags = prediction == 'm' ? BRANCH_MISPREDICTED : 0;
    *flags |= (text[1] | 0x20) == 'n' ? BRANCH_NOT_TAKEN : 0;
    unsigned field = 0;
    for (; (uint8_t)*text > ' '; text++) {
        if (*text != '/')
            continue;
        if (++field == 2 && (text[-2] != '/' || (uint8_t)text[1] <= ' '))
            return false;
        if (field == 2 && text[1] != '-')
            *flags |= BRANCH_ABORTED;
        if (text[1] == 'S' || text[1] == 'N')
            *flags |= speculation_named(text + 1);
    }
    *at = text;
    return field >= 2;
}

struct error *script_parse_stack(char *text, branch_list *stack)
{
    for (stack->count = 0;;) {
        while (*text == ' ' || *text == '\t')
            text++;
        if (!*text)
            return NULL;
        struct branch entry;
        const char *start = text;
        if (!scan_end_of_branch(&text, &entry.from) || !scan_end_of_branch(&text, &entry.to) ||
            !scan_flags(&text, &entry.flags))
            return error_new("'%.40s' is not a branch, which looks like 0x4005d7/0x4005e5/P/-/-/1",
                             start);
        vector_push(stack, entry);
    }
}

static void scan_identity(char *at, struct map_event *map)
{
    uint64_t major, minor;
    if (skip(&at, " <")) {
        map->build_id = at;
        for (; isxdigit((unsigned char)*at); at++)
            *at = (char)tolower((unsigned char)*at);
        *at = '\0';
        if (record_build_id_may_be_false(map->build_id))
            map->build_id = "";
    } else if (skip(&at, " ") && scan_digits(&at, 16, &major) && skip(&at, ":") &&
               line_number(&at, 16, &minor) && line_number(&at, 10, &map->inode)) {
        map->device = makedev((unsigned)major, (unsigned)minor);
        if (skip(&at, " "))
            scan_digits(&at, 10, &map->generation);
    }
}

// " PID/TID: [START(SIZE) @ OFFSET IDENTITY]: RIGHTS PATH"
static struct error *parse_map(char *at, struct event *event, bool *executable)
{
    struct map_event *map = &event->map;
    *event = (struct event){.kind = EVENT_MAP, .map.build_id = ""};
    at += strspn(at, " ");
    char *rest = strstr(at, "]: "), *rights = NULL;
    if (rest && scan_pid(&at, "/", &event->pid) && skip(&at, ": [") &&
        scan_digits(&at, 16, &map->start.v) && skip(&at, "(") && scan_digits(&at, 16, &map->size) &&
        skip(&at, ") @ ") && scan_digits(&at, 16, &map->offset.v)) {
        rest += strlen("]: ");
        rights = line_word(&rest);
    }
    if (!rights || !*rest)
        return error_new("this is not a mapping, which looks like PERF_RECORD_MMAP2 12/12: "
                         "[0x400000(0x1000) @ 0 08:01 7 0]: r-xp /app");
    scan_identity(at, map);
    map->path = rest;
    *executable = strchr(rights, 'x') && (event->pid != KERNEL_PID || record_place_kernel_map(map));
    return NULL;
}

struct error *script_parse_record(char *text, struct event *event, pid_t *thread, bool *known)
{
    *thread = 0;
    *known = true;
    skip(&text, "PERF_RECORD_");
    if (skip(&text, "MMAP2") || skip(&text, "MMAP"))
        return parse_map(text, event, known);
    // "FORK(PID:TID):(PARENT:TID)" and "COMM exec: NAME:PID/TID"
    char *colon = strrchr(text, ':');
    bool parsed = true;
    if (skip(&text, "FORK(")) {
        *event = (struct event){.kind = EVENT_FORK};
        parsed = scan_task(&text, ":", &event->pid, thread) && skip(&text, "):(") &&
                 scan_pid(&text, ":", &event->parent);
    } else if (colon && skip(&text, "COMM exec:")) {
        *event = (struct event){.kind = EVENT_EXEC};
        parsed = skip(&colon, ":") && scan_pid(&colon, "/", &event->pid);
    } else {
        *known = false;
    }
    return parsed ? NULL : error_new("this record of a task is not as perf script prints it");
}
