#include "base/scratch.h"

#include "base/memory.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

struct error *scratch_make(const char *prefix, char **path)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *name = xasprintf("%s/%s-XXXXXX", parent && *parent ? parent : P_tmpdir, prefix);
    if (!mkdtemp(name) || !(*path = realpath(name, NULL)))
        return error_append(error_errno(errno, "cannot create %s", name), "; set TMPDIR");
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void scratch_remove(char **path)
{
    if (*path)
        nftw(*path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(TAKE(*path));
}
