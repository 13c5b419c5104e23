#include "collector/proc_maps.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <string.h>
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

bool proc_maps_next(char **text, struct proc_mapping *mapping)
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

void proc_maps_announce(pid_t pid, const struct event_sink *sink)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/maps", pid);
    uint64_t now = clock_ns(CLOCK_REALTIME);
    event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = pid});
    struct proc_mapping mapping;
    for (char *rest = text; proc_maps_next(&rest, &mapping);) {
        mapping.map.wall_time = now;
        if (mapping.executable)
            event_emit(sink, &(struct event){.kind = EVENT_MAP, .pid = pid, .map = mapping.map});
    }
}
