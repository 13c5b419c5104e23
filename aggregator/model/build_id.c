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
    size_t length = strlen(recorded);
    return length && length == strlen(of_file) && strncmp(recorded, of_file, length / 2) == 0 &&
           (strtoul(recorded + length - 1, NULL, 16) ^ strtoul(of_file + length - 1, NULL, 16)) ==
               1;
}
