#include "aggregator/model/proc_maps.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/sysmacros.h>

// Reads a number and the separator after it.
static uint64_t field(char **at, int base)
{
    uint64_t value = strtoull(*at, at, base);
    *at += **at != '\0';
    return value;
}

// The kernel escapes newlines in paths, and nothing else.
static void unescape(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
}

// Parses the line at `*text` in place, and steps past it; false at the end.
static bool next_mapping(char **text, struct proc_mapping *mapping)
{
    char *at = strsep(text, "\n");
    if (!at)
        return false;
    struct map_event map = {.start = {field(&at, 16)}, .build_id = ""};
    map.size = field(&at, 16) - map.start.v;
    const char *rights = at;
    if (strnlen(rights, 5) < 5)
        return false;
    at += 5;
    map.offset.v = field(&at, 16);
    unsigned major = (unsigned)field(&at, 16), minor = (unsigned)field(&at, 16);
    map.device = makedev(major, minor);
    map.inode = field(&at, 10);
    at += strspn(at, " ");
    unescape(at);
    map.path = at;
    *mapping = (struct proc_mapping){map, rights[0] == 'r', rights[1] == 'w', rights[2] == 'x',
                                     rights[3] == 's'};
    return true;
}

bool proc_maps_read(struct proc_maps *maps, struct task_id task)
{
    *maps = (struct proc_maps){0};
    char *text = file_read_text(TASK_PATH "/maps", task.process, task.thread);
    vector_push(&maps->texts, text);
    uint64_t now = clock_ns(CLOCK_REALTIME);
    struct proc_mapping mapping;
    for (char *rest = text; next_mapping(&rest, &mapping);) {
        mapping.map.wall_time = now;
        vector_push(&maps->mappings, mapping);
    }
    return maps->mappings.count;
}

void proc_maps_deinit(struct proc_maps *maps)
{
    string_list_free(&maps->texts);
    vector_free(&maps->mappings);
}

void proc_maps_announce(const struct proc_maps *maps, pid_t pid, const struct event_sink *sink)
{
    event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = pid});
    vector_each (mapping, &maps->mappings) {
        if (mapping->executable)
            event_emit(sink, &(struct event){.kind = EVENT_MAP, .pid = pid, .map = mapping->map});
    }
}
