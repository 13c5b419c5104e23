#include "collector/lookahead/target/layout.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/u64_map.h"

static uint64_t file_of(const struct map_event *map)
{
    return map->inode ? hash_u64(hash_u64(map->device) + map->inode) | 1 : 0;
}

bool layout_read(struct layout *layout, struct task_id task)
{
    *layout = (struct layout){.text = file_read_text(TASK_PATH "/maps", task.process, task.thread)};
    uint64_t now = clock_ns(CLOCK_REALTIME);
    struct proc_mapping mapping;
    for (char *rest = layout->text; proc_maps_next(&rest, &mapping);) {
        mapping.map.wall_time = now;
        vector_push(&layout->mappings, mapping);
        if (!mapping.executable)
            continue;
        const struct map_event *map = &mapping.map;
        uint64_t hash = hash_u64(hash_u64(map->start.v + file_of(map)) + map->size) + map->offset.v;
        layout->code_hash += hash_u64(hash);
        layout->files_hash += map->inode ? hash_u64(hash) : 0;
    }
    return layout->mappings.count;
}

void layout_deinit(struct layout *layout)
{
    free(layout->text);
    vector_free(&layout->mappings);
    *layout = (struct layout){0};
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// A read of a device's memory can have effects.
static bool is_device(const char *path)
{
    return (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/") &&
            !starts_with(path, "/dev/zero") && !starts_with(path, "/dev/hugepages/")) ||
           starts_with(path, "/sys/") || starts_with(path, "anon_inode:");
}

void layout_describe(const struct layout *layout, struct process_view *view)
{
    uint32_t count = 0;
    vector_each (mapping, &layout->mappings) {
        const struct map_event *map = &mapping->map;
        if (count == REGION_LIMIT || is_device(map->path))
            continue;
        view->regions[count++] = (struct region){
            map->start,        {map->start.v + map->size}, file_of(map),        map->offset,
            mapping->readable, mapping->writable,          mapping->executable, mapping->shared};
    }
    view->region_count = count;
}

void layout_announce(const struct layout *layout, pid_t process, const struct event_sink *sink)
{
    event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = process});
    vector_each (mapping, &layout->mappings) {
        if (mapping->executable)
            event_emit(sink,
                       &(struct event){.kind = EVENT_MAP, .pid = process, .map = mapping->map});
    }
}

bool layout_is_32_bit(const struct layout *layout)
{
    return layout->mappings.count &&
           layout->mappings.items[layout->mappings.count - 1].map.start.v <= UINT32_MAX;
}

bool layout_has_leak_checker(const struct layout *layout)
{
    // Where their runtimes put ASan's shadow and the allocator, whether linked statically or not.
    static const uint64_t landmarks[] = {0x7fff7000, 0x7fff8000, 0x500000000000, 0x600000000000};
    vector_each (mapping, &layout->mappings) {
        for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
            if (mapping->map.start.v == landmarks[i] && !mapping->map.inode)
                return true;
        }
    }
    return false;
}
