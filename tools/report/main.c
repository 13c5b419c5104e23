#include "base/output_file.h"
#include "tools/common/arguments.h"
#include "tools/common/console.h"
#include "tools/report/diff.h"
#include "tools/report/page_data.h"
#include "tools/report/print.h"

#include <signal.h>

const char console_program[] = "p2b-report";

enum {
    ROWS_OF_TEXT = 10,
    ROWS_OF_DATA = 500,
};

struct options {
    string_list paths, bolt_logs;
    struct view_options view;
    bool json, diff, bolt_flags;
    const char *page;
};

static void options_deinit(struct options *options)
{
    string_list_free(&options->paths);
    string_list_free(&options->bolt_logs);
    bolt_log_list_free(&options->view.bolt_logs);
    input_options_deinit(&options->view.input);
}

static struct error *options_parse(struct options *options, char **argv)
{
    struct input_options *input = &options->view.input;
    uint64_t rows = 0;
    const struct argument arguments[] = {
        {"json", NULL, "Print JSON", .flag = &options->json},
        {"html", "FILE", "Write one page to search and explore the profile in",
         .text = &options->page},
        {"diff", NULL, "Compare two profiles", .flag = &options->diff},
        {"function", "NAME", "Show this function's calls, blocks and source lines",
         .text = &options->view.function},
        {"bolt-log", "FILE", "Read why llvm-bolt -v=1 skipped functions; repeatable",
         .list = &options->bolt_logs},
        {"no-source", NULL, "Name source lines, but leave their text out",
         .flag = &options->view.without_source_text},
        {"bolt-flags", NULL, "Print only the llvm-bolt flags that suit --binary",
         .flag = &options->bolt_flags},
        {"top", "N", "Rows in each table (default 10 as text, else 500)", .positive = &rows},
        {"binary", "FILE", "Show this binary only", .text = &input->binary},
        {"search", "DIR", "Look here and below for binaries; repeatable",
         .list = &input->search_directories},
        {"debug-dir", "DIR", "Look here for debug files; repeatable",
         .list = &input->debug_directories},
        {"max-memory", "SIZE", "Refuse an input whose counts need more (default 4G)",
         .size = &input->reading.max_memory},
        {"event", "NAME", "Of a recording, count this event", .text = &input->reading.event},
        {"kernel", NULL, "Of a recording, count kernel code", .flag = &input->reading.kernel},
        {0},
    };
    const struct command_line command = {
        DIALECT_LLVM, "p2b-report [DIR|FILE]\n  or:  p2b-report --diff A B",
        "Say whether a profile is good enough, and where the time went. It reads a directory of\n"
        "p2b-record (default p2b-out), or any input of p2b-convert.",
        arguments};
    TRY(arguments_parse(&command, argv));
    while (*++argv)
        vector_push(&options->paths, xstrdup(*argv));
    if (!options->paths.count && !options->diff)
        vector_push(&options->paths, xstrdup("p2b-out"));
    if (options->paths.count != 1U + options->diff)
        return error_new("name one profile, or two with --diff; p2b-convert merges more");
    bool has_other_output =
        options->diff || options->json || options->page || options->view.function;
    if (options->bolt_flags && (!input->binary || has_other_output))
        return error_new("--bolt-flags needs --binary, and no other kind of output");
    if (options->view.function && options->page)
        return error_new("--function is for text and JSON; in the page, search for the function");
    size_t usual_rows = options->json || options->page ? ROWS_OF_DATA : ROWS_OF_TEXT;
    options->view.top = rows ?: usual_rows;
    options->view.for_page = options->page;
    options->view.verdict_only = options->bolt_flags;
    vector_each (path, &options->bolt_logs)
        TRY(bolt_log_read(&options->view.bolt_logs, *path));
    if (!options->page)
        return NULL;
    TRY(inputs_check_output(&options->paths, options->page, OUTPUT_OTHER));
    return inputs_check_output(&options->bolt_logs, options->page, OUTPUT_OTHER);
}

static void print_json(FILE *out, const json_t *report)
{
    json_dumpf(report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', out);
}

static struct error *write_to(const char *path, void (*print)(FILE *, const json_t *),
                              const json_t *report)
{
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    print(file.stream, report);
    return output_file_commit(&file);
}

static void print_string(FILE *out, const json_t *text)
{
    fprintf(out, "%s\n", json_string_value(text));
}

static struct error *write_bolt_flags(const struct view *view)
{
    const json_t *binary = json_array_get(json_object_get(view->json, "binaries"), 0);
    const json_t *flags = json_object_get(binary, "bolt_flags");
    if (json_is_string(flags))
        return write_to("-", print_string, flags);
    const char *reason = json_string_value(json_object_get(binary, "bolt_objection"))
                             ?: json_string_value(json_object_get(binary, "problem"));
    return error_new("no flags for it: %s", reason ?: "give a recording or a .p2b, not an .fdata");
}

static bool has_used(const struct view *view, const char *log)
{
    vector_each (path, &view->logs_used) {
        if (strcmp(*path, log) == 0)
            return true;
    }
    return false;
}

static struct error *write_page(const char *path, const json_t *report, const struct view *a,
                                const struct view *b)
{
    json_auto_t *data = page_data_build(report, a, b);
    return write_to(path, print_page, data);
}

static bool has_chosen(const struct view *view)
{
    return json_array_size(json_object_get(view->json, "chosen"));
}

static struct error *write_report(const struct options *options, const struct view *a,
                                  const struct view *b)
{
    if (options->bolt_flags)
        return write_bolt_flags(a);
    json_auto_t *report = json_pack("{si s[OO*]}", "version", 1, "profiles", a->json, b->json);
    if (options->diff && (!a->binaries.count || !b->binaries.count))
        return error_new("no binary of %s was found, so there are no functions to compare; give "
                         "their place with --search",
                         options->paths.items[a->binaries.count > 0]);
    if (options->view.function && !a->binaries.count)
        return error_new("%s has no functions to show; without --function, p2b-report says why",
                         options->paths.items[0]);
    if (options->view.function && !has_chosen(a) && !has_chosen(b))
        return error_new("no function is called %s, and none with counts has that in its name; "
                         "p2b-report --top 100 lists the hottest",
                         options->view.function);
    vector_each (log, &options->bolt_logs) {
        if (!has_used(a, *log) && !has_used(b, *log))
            console_say(
                "warning: %s is left out, as no binary here has the functions that it names", *log);
    }
    if (options->diff)
        json_object_set_new(report, "diff", diff_compare(a, b, options->view.top));
    if (options->page)
        TRY(write_page(options->page, report, a, b));
    return options->page && !options->json
               ? NULL
               : write_to("-", options->json ? print_json : print_text, report);
}

int main(int argc, char **argv)
{
    (void)argc;
    signal(SIGXFSZ, SIG_IGN);
    AUTO(options_deinit) struct options options = {0};
    AUTO(view_deinit) struct view a = {0}, b = {0};
    return console_error(options_parse(&options, argv)) ||
           !view_build(&a, options.paths.items[0], &options.view) ||
           (options.diff && !view_build(&b, options.paths.items[1], &options.view)) ||
           console_error(write_report(&options, &a, &b));
}
