#include "aggregator/resolve/debuginfod.h"

#include "base/memory.h"

#include <dlfcn.h>

char *debuginfod_fetch(const char *build_id, enum debuginfod_file kind)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    void *library = servers && *servers ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    // With a length of 0, the ID is text.
    int (*find)(void *client, const char *id, int length, char **path) =
        dlsym(library, kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
                                                     : "debuginfod_find_debuginfo");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    AUTO_CLOSE int fd = find(client, build_id, 0, &path);
    end(client);
    return fd < 0 ? NULL : path;
}
