#include "collector/process/cgroup.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>

static char *read_member(int directory, const char *name)
{
    return file_read_text("/proc/self/fd/%d/%s", directory, name);
}

struct error *cgroup_open(const char *path, int *directory)
{
    static const char *const homes[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/perf_event/",
                                        "/sys/fs/cgroup/unified/"};
    for (size_t i = 0; *path && i < COUNT_OF(homes); i++) {
        AUTO_FREE char *place = xasprintf("%s%s", homes[i], path);
        AUTO_CLOSE int fd = open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct statfs system;
        if (fd >= 0 && fstatfs(fd, &system) == 0 &&
            (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC)) {
            AUTO_FREE char *type = read_member(fd, "cgroup.type");
            if (type && strcmp(type, "threaded") == 0)
                return error_new(
                    "the cgroup '%s' holds threads, not processes; name the domain above it", path);
            *directory = take_fd(&fd);
            return NULL;
        }
    }
    return error_new("there is no cgroup '%s'; give its directory under /sys/fs/cgroup, or its "
                     "name from /proc/PID/cgroup",
                     path);
}

void cgroup_list(int directory, pid_list *processes)
{
    AUTO_FREE char *text = read_member(directory, "cgroup.procs");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0)
            vector_push(processes, pid);
    }
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", directory);
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0)
            continue;
        AUTO_CLOSE int below = openat(directory, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (below >= 0)
            cgroup_list(below, processes);
    }
    closedir(entries);
}

bool cgroup_is_populated(int directory)
{
    // Version 1 and the root have no such file.
    AUTO_FREE char *events = read_member(directory, "cgroup.events");
    if (events)
        return strstr(events, "populated 1");
    AUTO_VECTOR pid_list processes = {0};
    cgroup_list(directory, &processes);
    return processes.count;
}

// Under version 1 the line for perf events comes before that of version 2, if there is one.
char *cgroup_of_process(pid_t pid)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/cgroup", pid);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, "perf_event")))
            return xstrdup(line);
    }
    return NULL;
}
