#include "aggregator/model/build_id.h"

#include "base/memory.h"

#include <string.h>
#include <strings.h>

enum {
    RECORDED_DIGITS = 40,
};

bool build_id_matches(const char *recorded, const char *of_file)
{
    size_t ours = strlen(of_file), theirs = strlen(recorded);
    if (!ours || !theirs)
        return false;
    if (theirs <= ours)
        return (theirs == ours || theirs == RECORDED_DIGITS) &&
               strncasecmp(recorded, of_file, theirs) == 0;
    return strncasecmp(recorded, of_file, ours) == 0 &&
           ours + strspn(recorded + ours, "0") == theirs;
}

bool build_id_is_flipped(const char *recorded, const char *of_file)
{
    static const char digits[] = "0123456789abcdef";
    if (!*of_file)
        return false;
    AUTO_FREE char *flipped = xstrdup(of_file);
    char *last = flipped + strlen(flipped) - 1;
    const char *digit = strchr(digits, *last);
    *last = digits[(digit ? digit - digits : 0) ^ 1];
    return build_id_matches(recorded, flipped);
}
