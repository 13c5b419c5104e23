#include "tools/common/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

__attribute__((format(printf, 2, 0))) static void print_line(const char *prefix, const char *format,
                                                             va_list arguments)
{
    AUTO_FREE char *text = xvasprintf(format, arguments);
    AUTO_FREE char *printable = text_printable(text);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

void console_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *prefix = xasprintf("%s: ", console_program);
    print_line(prefix, format, arguments);
    va_end(arguments);
}

void console_detail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("  ", format, arguments);
    va_end(arguments);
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
