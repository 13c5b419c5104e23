#include "tools/common/arguments.h"

#include "base/clock.h"
#include "tools/common/console.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

enum {
    HELP_COLUMN = 29,
};

static const struct argument HELP = {"h help usage ?", .help = "Print this"};
static const struct argument VERSION = {"V version", .help = "Print the version"};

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
    printf("Usage: %s\n%s\n%s", command->usage, command->description,
           *command->arguments->names ? "\n" : "");
    for (const struct argument *argument = command->arguments; argument->names; argument++) {
        if (!*argument->names)
            printf("\n %s\n", argument->help);
        else if (argument->help)
            print_option(argument);
    }
    print_option(&HELP);
    print_option(&VERSION);
    exit(0);
}

static const struct argument *find(const struct command_line *command, const char *name,
                                   size_t length)
{
    if (is_among(name, length, HELP.names))
        print_help(command);
    if (is_among(name, length, VERSION.names)) {
        printf("%s " P2B_VERSION "\n", console_program);
        exit(0);
    }
    const struct argument *abbreviated = NULL;
    size_t abbreviations = 0;
    for (const struct argument *argument = command->arguments; argument->names; argument++) {
        if (is_among(name, length, argument->names))
            return argument;
        const char *space = strchr(argument->names, ' ');
        if (length > 1 && strncmp(space ? space + 1 : argument->names, name, length) == 0) {
            abbreviated = argument;
            abbreviations++;
        }
    }
    return command->dialect == DIALECT_GNU && abbreviations == 1 ? abbreviated : NULL;
}

struct error *value_positive(const char *option, const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number <= 0)
        return error_new("%s needs a whole number above 0, not '%s'", option, text);
    *value = (uint64_t)number;
    return NULL;
}

static struct error *value_percentage(const char *option, const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(*percent >= 0.01 && *percent <= 100))
        return error_new("%s needs a percentage from 0.01 to 100, not '%s'", option, text);
    return NULL;
}

double value_with_time_unit(const char *text)
{
    static const struct {
        const char *name;
        double ns;
    } UNITS[] = {{"us", 1e3}, {"µs", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
    char *unit;
    double time = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(unit + strspn(unit, " "), UNITS[i].name) == 0)
            return time * UNITS[i].ns;
    }
    return 0;
}

static struct error *value_duration(const char *option, const char *text, uint64_t *ns)
{
    char *unit;
    double seconds = strtod(text, &unit);
    if (*unit)
        seconds = value_with_time_unit(text) / NS_PER_SECOND;
    if (!(seconds >= 0.01 && seconds <= 1e9))
        return error_new(
            "%s needs a time of 0.01 seconds or more, such as 30, 2.5, 10m or 1h, not '%s'", option,
            text);
    *ns = (uint64_t)(seconds * NS_PER_SECOND);
    return NULL;
}

static struct error *value_size(const char *option, const char *text, size_t *bytes)
{
    static const char letters[] = "KMGT";
    char *unit;
    double size = strtod(text, &unit);
    const char *letter = *unit ? strchr(letters, toupper((unsigned char)*unit)) : NULL;
    if (letter) {
        size *= (double)(UINT64_C(1024) << 10 * (letter - letters));
        unit++;
    }
    if (!(size >= 0x1p20 && size <= 0x1p60) ||
        (*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0))
        return error_new("%s needs a size of 1M or more, such as 512M or 2G, not '%s'", option,
                         text);
    *bytes = (size_t)size;
    return NULL;
}

static struct error *value_pids(const char *option, const char *text, pid_list *pids)
{
    static const char separators[] = ", \t\r\n";
    const char *at = text + strspn(text, separators);
    do {
        char *end;
        long pid = strtol(at, &end, 10);
        if (pid <= 0 || pid > INT_MAX || !strchr(separators, *end))
            return error_new("%s needs pids, such as 123 or 123,456, not '%s'", option, text);
        vector_push(pids, (pid_t)pid);
        at = end + strspn(end, separators);
    } while (*at);
    return NULL;
}

static struct error *apply(const struct argument *argument, const char *option, const char *value)
{
    bool on = !value || is_among(value, strlen(value), "1 true");
    if (!argument->value && !on && !is_among(value, strlen(value), "0 false"))
        return error_new("%s takes no value but 0 or 1", option);
    if (argument->refusal && (argument->value || on))
        return error_new("%s: %s", option, argument->refusal);
    if (argument->flag)
        *argument->flag = on;
    if (!value)
        return argument->value ? error_new("%s needs %s", option, argument->value) : NULL;
    if (argument->text)
        *argument->text = value;
    if (argument->list)
        vector_push(argument->list, xstrdup(value));
    if (argument->positive)
        return value_positive(option, value, argument->positive);
    if (argument->duration_ns)
        return value_duration(option, value, argument->duration_ns);
    if (argument->percentage)
        return value_percentage(option, value, argument->percentage);
    if (argument->size)
        return value_size(option, value, argument->size);
    return argument->pids ? value_pids(option, value, argument->pids) : NULL;
}

// NULL after the last.
static char *next_word(char ***rest)
{
    return **rest ? *(*rest)++ : NULL;
}

static struct error *take_name(const struct command_line *command, const char *word, char ***rest)
{
    AUTO_FREE char *option = xstrndup(word, strcspn(word, "="));
    const char *name = option + 1 + (option[1] == '-'), *equals = strchr(word, '=');
    const struct argument *argument = find(command, name, strlen(name));
    if (!argument)
        return error_new("unrecognized option %s; see --help", word);
    if (equals)
        return apply(argument, option, equals + 1);
    return apply(argument, option, argument->value ? next_word(rest) : NULL);
}

static struct error *take_letters(const struct command_line *command, const char *word,
                                  char ***rest)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const char option[] = {'-', *letter, '\0'};
        const struct argument *argument = find(command, letter, 1);
        if (!argument)
            return error_new("unrecognized option %s in %s; see --help", option, word);
        if (argument->value)
            return apply(argument, option, letter[1] ? letter + 1 : next_word(rest));
        TRY(apply(argument, option, NULL));
    }
    return NULL;
}

struct error *arguments_parse(const struct command_line *command, char **argv)
{
    bool is_gnu = command->dialect == DIALECT_GNU, options_ended = false;
    char **rest = argv + 1, **operands = argv + 1;
    for (char *word; (word = next_word(&rest));) {
        if (options_ended || word[0] != '-' || !word[1]) {
            *operands++ = word;
            options_ended |= is_gnu;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (is_gnu && word[1] != '-') {
            TRY(take_letters(command, word, &rest));
        } else {
            TRY(take_name(command, word, &rest));
        }
    }
    *operands = NULL;
    return NULL;
}
