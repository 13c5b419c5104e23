#include "tools/common/arguments.h"

#include "tools/common/console.h"

#include <stdio.h>
#include <strings.h>

enum {
    HELP_COLUMN = 29,
};

static bool is_among(const char *name, size_t length, const char *names)
{
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == length && strncasecmp(at, name, length) == 0 && (length > 1 || *at == *name))
            return true;
        at += size;
    }
    return false;
}

// In the layout that help2man and the shells' completion read.
static void print_option(const struct argument *argument)
{
    const char *name = argument->names;
    int used = printf("  ");
    if (name[1] == ' ') {
        used += printf("-%c, ", *name);
        name += 2;
    } else {
        used += printf("    ");
    }
    used += printf("--%.*s%s%s", (int)strcspn(name, " "), name, argument->value ? "=" : "",
                   argument->value ?: "");
    if (used + 2 > HELP_COLUMN) {
        putchar('\n');
        used = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - used, "", argument->help);
}

static _Noreturn void print_help(const struct command_line *command)
{
    printf("Usage: %s\n%s\n\n", command->usage, command->description);
    for (const struct argument *argument = command->arguments; argument->names; argument++) {
        if (argument->help)
            print_option(argument);
    }
    print_option(&(struct argument){"h help", .help = "Print this"});
    print_option(&(struct argument){"version", .help = "Print the version"});
    exit(0);
}

static struct error *apply(const struct argument *argument, const char *word, const char *value)
{
    bool on = !value || is_among(value, strlen(value), "1 true");
    if (!argument->value && !on && !is_among(value, strlen(value), "0 false"))
        return error_new("%s takes no value but 0 or 1", word);
    if (argument->refusal && (argument->value || on))
        return error_new("%s: %s", word, argument->refusal);
    if (argument->flag)
        *argument->flag = on;
    if (argument->text)
        *argument->text = value;
    if (argument->list && value)
        vector_push(argument->list, xstrdup(value));
    return NULL;
}

struct error *arguments_parse(const struct command_line *command, char **argv,
                              string_list *operands)
{
    bool options_ended = false;
    for (const char *word; (word = *++argv);) {
        if (options_ended || word[0] != '-' || !word[1]) {
            vector_push(operands, xstrdup(word));
            continue;
        }
        const char *name = word + 1 + (word[1] == '-');
        size_t length = strcspn(name, "=");
        if ((options_ended = !*name))
            continue;
        if (is_among(name, length, "h help"))
            print_help(command);
        if (is_among(name, length, "version")) {
            printf("%s " P2B_VERSION "\n", console_program);
            exit(0);
        }
        const struct argument *argument = command->arguments;
        while (argument->names && !is_among(name, length, argument->names))
            argument++;
        if (!argument->names)
            return error_new("unknown option %s; see --help", word);
        const char *value = name[length] ? name + length + 1 : NULL;
        if (argument->value && !value && !(value = *++argv))
            return error_new("%s needs %s", word, argument->value);
        TRY(apply(argument, word, value));
    }
    return NULL;
}
