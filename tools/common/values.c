#include "tools/common/values.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <strings.h>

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

struct error *value_percentage(const char *option, const char *text, double *percent)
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
    } UNITS[] = {{"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    char *unit;
    double time = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(unit + strspn(unit, " "), UNITS[i].name) == 0)
            return time * UNITS[i].ns;
    }
    return 0;
}

struct error *value_duration(const char *option, const char *text, uint64_t *ns)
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

struct error *value_size(const char *option, const char *text, size_t *bytes)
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

struct error *value_pids(const char *option, const char *text, pid_list *pids)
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
