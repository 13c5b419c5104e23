#include "tools/common/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

static void print_line(const char *prefix, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

void console_say(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    AUTO_FREE char *prefix = xasprintf("%s: ", console_program);
    print_line(prefix, text);
}

void console_detail(const char *format, ...)
{
    FORMAT_ARGUMENTS(text, format);
    print_line("  ", text);
}

void console_warn_of_each(string_list *warnings)
{
    vector_each (warning, warnings)
        console_say("warning: %s", *warning);
    string_list_free(warnings);
}

bool console_error(struct error *error)
{
    bool failed = error != NULL;
    if (failed)
        console_say("error: %s", error->message);
    error_free(error);
    return failed;
}
