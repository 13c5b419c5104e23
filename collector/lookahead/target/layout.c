#include "collector/lookahead/target/layout.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/u64_map.h"
#include "collector/lookahead/target/clock_pages.h"

static uint64_t file_of(const struct map_event *map)
{
    return map->inode ? hash_u64(hash_u64(map->device) + map->inode) | 1 : 0;
}

bool layout_read(struct layout *layout, struct task_id task)
{
    *layout = (struct layout){.task = task};
    uint64_t began = monotonic_ns();
    bool exists = proc_maps_read(&layout->maps, task);
    layout->reading_ns = monotonic_ns() - began;
    vector_each (mapping, &layout->maps.mappings) {
        if (!mapping->executable)
            continue;
        const struct map_event *map = &mapping->map;
        uint64_t hash = hash_u64(hash_u64(map->start.v + file_of(map)) + map->size) + map->offset.v;
        layout->code_hash += hash_u64(hash);
        layout->files_hash += map->inode ? hash_u64(hash) : 0;
    }
    return exists;
}

void layout_deinit(struct layout *layout)
{
    proc_maps_deinit(&layout->maps);
    *layout = (struct layout){0};
}

// A read of a device's memory can have effects.
static bool is_device(const char *path)
{
    return (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/") &&
            !text_starts_with(path, "/dev/zero") && !text_starts_with(path, "/dev/hugepages/")) ||
           text_starts_with(path, "/sys/") || text_starts_with(path, "anon_inode:");
}

void layout_describe(const struct layout *layout, struct process_view *view)
{
    uint32_t count = 0;
    bool shares_clock = clock_pages_serve(layout->task);
    vector_each (mapping, &layout->maps.mappings) {
        const struct map_event *map = &mapping->map;
        if (count == REGION_LIMIT || is_device(map->path))
            continue;
        if (shares_clock && clock_pages_are_in(map)) {
            count += clock_pages_describe(map, &view->regions[count], REGION_LIMIT - count);
            continue;
        }
        view->regions[count++] = (struct region){
            map->start,        {map->start.v + map->size}, file_of(map),        map->offset,
            mapping->readable, mapping->writable,          mapping->executable, mapping->shared,
            .ours = NULL};
    }
    view->region_count = count;
    view->edition++;
}

bool layout_is_32_bit(const struct layout *layout)
{
    return layout->maps.mappings.count &&
           layout->maps.mappings.items[layout->maps.mappings.count - 1].map.start.v <= UINT32_MAX;
}

bool layout_has_leak_checker(const struct layout *layout)
{
    // Where their runtimes put ASan's shadow and the allocator, whether linked statically or not.
    static const uint64_t landmarks[] = {0x7fff7000, 0x7fff8000, 0x41200000000, 0x500000000000,
                                         0x600000000000};
    vector_each (mapping, &layout->maps.mappings) {
        // On AArch64 GCC's have their allocator at no fixed place.
        if (strstr(mapping->map.path, "/liblsan.so") || strstr(mapping->map.path, "/libasan.so"))
            return true;
        for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
            if (mapping->map.start.v == landmarks[i] && !mapping->map.inode)
                return true;
        }
    }
    return false;
}
