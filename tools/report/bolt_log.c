#include "tools/report/bolt_log.h"

#include "base/lines.h"
#include "base/u64_map.h"

#define LEFT ", so BOLT left it as it was"
#define NOT_REORDERED ", so BOLT did not reorder its blocks"

static const char UNDECODABLE[] = "It has bytes that BOLT cannot disassemble" LEFT;
static const char STALE[] =
    "Its counts do not fit its code, so BOLT ignored them; record this very build again";
static const char INTERNAL_CALL[] = "It calls into its own middle" LEFT;

// A line that holds `cue` names a function right after `before_name`, or else right after the cue.
static const struct message {
    const char *cue, *before_name, *explanation;
} MESSAGES[] = {
    {"unable to disassemble instruction", " in function ", UNDECODABLE},
    {"could not disassemble function ", NULL, UNDECODABLE},
    // BOLT says "per user request" also where its own lite mode is the cause.
    {"skipping processing ", NULL,
     "It had no counts in the profile that BOLT was given, or an option such as --skip-funcs "
     "excluded it" LEFT},
    {"failed to post-process indirect branches for ", NULL,
     "It has an indirect jump whose targets BOLT cannot work out" NOT_REORDERED},
    {"internal call detected in function ", NULL, INTERNAL_CALL},
    {"failed to patch entries in ", NULL, "Its old entry is too short to be redirected" LEFT},
    {"unable to patch entry point in ", NULL, "Its old entry is too short to be redirected" LEFT},
    {"unable to fill CFI for function ", NULL, "BOLT cannot read its unwind information" LEFT},
    {"has invalid padding", "function ", "What follows it is neither code nor padding" LEFT},
    {"corrupted control flow detected in function ", NULL,
     "It jumps to a place that starts no instruction" LEFT},
    {"reference in the middle of instruction detected in function ", NULL,
     "Something refers to the middle of one of its instructions" NOT_REORDERED},
    {"has exclusive ", "function ", "It has exclusive loads and stores that do not pair up" LEFT},
    {"is in conflict with FDE", "function ", "Its symbol and its unwind entry disagree" LEFT},
    {"BOLT-WARNING: Ignoring ", NULL,
     "It shares a jump table or a cold part with a function that BOLT skipped" LEFT},
    {"profile ignored for function ", NULL, STALE},
    {"setting size of function ", NULL, NULL},
};

// Each of these is followed by one indented name on each line.
static const struct message LISTS[] = {
    {"Functions with stale profile:", NULL, STALE},
    {"as unsupported internal calls were detected:", NULL, INTERNAL_CALL},
};

// A name ends at white space, and may be followed by punctuation and by "(*2)", the number of its
// aliases.
static char *symbol_at(const char *text)
{
    size_t length = strcspn(text, " \t");
    while (length && strchr(".,:;", text[length - 1]))
        length--;
    const char *aliases = memmem(text, length, "(*", 2);
    return xstrndup(text, aliases ? (size_t)(aliases - text) : length);
}

struct reader {
    struct bolt_log *log;
    struct u64_map seen;        // hashes of a symbol with an explanation
    const struct message *list; // whose names are being read
    const char *heading;        // of that list
};

static void reader_deinit(struct reader *reader)
{
    u64_map_clear(&reader->seen);
    free((void *)reader->heading);
}

static void add_remark(struct reader *reader, const char *name, const char *explanation,
                       const char *line)
{
    AUTO_FREE char *symbol = symbol_at(name);
    uint64_t key = hash_text(symbol) + hash_text(explanation ?: "");
    if (*symbol && !u64_map_insert(&reader->seen, key)->count++)
        vector_push(
            &reader->log->remarks,
            (struct bolt_remark){TAKE(symbol), explanation, explanation ? xstrdup(line) : NULL});
}

static void read_line(struct reader *reader, const char *line)
{
    size_t indent = strspn(line, " \t");
    if (reader->list && indent) {
        add_remark(reader, line + indent, reader->list->explanation, reader->heading);
        return;
    }
    reader->list = NULL;
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        if (!strstr(line, LISTS[i].cue))
            continue;
        reader->list = &LISTS[i];
        free((void *)reader->heading);
        reader->heading = xstrdup(line);
    }
    for (size_t i = 0; i < COUNT_OF(MESSAGES); i++) {
        const char *mark = MESSAGES[i].before_name ?: MESSAGES[i].cue;
        const char *found = strstr(line, MESSAGES[i].cue) ? strstr(line, mark) : NULL;
        if (found)
            add_remark(reader, found + strlen(mark), MESSAGES[i].explanation, line);
    }
}

static struct error *read_lines(struct bolt_log *log)
{
    AUTO(input_close) struct input input = {0};
    TRY(input_open(&input, log->path));
    AUTO(lines_deinit) struct lines lines = {.input = &input};
    AUTO(reader_deinit) struct reader reader = {.log = log};
    bool is_from_bolt = false;
    for (;;) {
        char *line;
        TRY(error_prefix(lines_next(&lines, &line), "%s: ", log->path));
        if (!line)
            break;
        is_from_bolt |= strstr(line, "BOLT-") != NULL;
        read_line(&reader, line);
    }
    if (!is_from_bolt)
        return error_new("%s has no line from llvm-bolt; save what it prints with: llvm-bolt -v=1 "
                         "... >LOG 2>&1",
                         log->path);
    return NULL;
}

struct error *bolt_log_read(bolt_log_list *logs, const char *path)
{
    vector_push(logs, (struct bolt_log){.path = xstrdup(path)});
    return read_lines(&logs->items[logs->count - 1]);
}

void bolt_log_list_free(bolt_log_list *logs)
{
    vector_each (log, logs) {
        vector_each (remark, &log->remarks) {
            free(remark->symbol);
            free(remark->line);
        }
        vector_free(&log->remarks);
        free(log->path);
    }
    vector_free(logs);
}
