#include "base/system_paths.h"

#include "base/text.h"

#include <string.h>

// Whether `path` is under `directory` or under /usr/`directory`.
static bool is_below(const char *path, const char *directory)
{
    if (text_starts_with(path, "/usr/"))
        path += strlen("/usr");
    return text_starts_with(path, directory);
}

bool path_is_system_library(const char *path)
{
    return is_below(path, "/lib/") || is_below(path, "/lib32/") || is_below(path, "/lib64/") ||
           is_below(path, "/libx32/") || is_below(path, "/libexec/");
}

bool path_is_system_program(const char *path)
{
    return is_below(path, "/bin/") || is_below(path, "/sbin/");
}
