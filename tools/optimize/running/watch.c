#include "tools/optimize/running/watch.h"

#include <errno.h>
#include <sys/inotify.h>

struct error *watch_add(struct watch *watch, const char *path)
{
    if (watch->fd < 0)
        watch->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    int file = watch->fd < 0 ? -1 : inotify_add_watch(watch->fd, path, IN_OPEN | IN_ONESHOT);
    if (file < 0)
        return error_errno(errno, "cannot watch %s with inotify", path);
    vector_push(&watch->files, file);
    return NULL;
}

bool watch_saw(struct watch *watch, size_t index)
{
    // The events of a file, unlike those of a directory, carry no name.
    for (struct inotify_event event; read(watch->fd, &event, sizeof event) > 0;) {
        if (event.mask & IN_OPEN)
            u64_map_insert(&watch->opened, (uint64_t)event.wd);
    }
    return u64_map_find(&watch->opened, (uint64_t)watch->files.items[index]);
}

void watch_deinit(struct watch *watch)
{
    cleanup_close(&watch->fd);
    vector_free(&watch->files);
    u64_map_clear(&watch->opened);
}
