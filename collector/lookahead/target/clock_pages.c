#include "collector/lookahead/target/clock_pages.h"

#include "base/file.h"
#include "collector/lookahead/pages/memory.h"

#include <errno.h>
#include <pthread.h>

struct clock_page {
    char *mapping; // its name
    uint64_t offset;
    const void *bytes;
};

static VECTOR(struct clock_page) our_pages;
static char *our_offsets; // NULL where the kernel has no time namespaces

// The pages of unused clock sources raise SIGBUS, so the kernel tries the read for us.
static bool can_be_read(const void *bytes)
{
    return access(bytes, F_OK) == 0 || errno != EFAULT;
}

static void find_ours(void)
{
    our_offsets = file_read_text("/proc/self/timens_offsets");
    AUTO(proc_maps_deinit) struct proc_maps maps = {0};
    proc_maps_read(&maps, (struct task_id){getpid(), gettid()});
    vector_each (mapping, &maps.mappings) {
        const struct map_event *map = &mapping->map;
        for (uint64_t at = 0; clock_pages_are_in(map) && at < map->size; at += PAGE_BYTES) {
            const void *bytes = (const void *)(map->start.v + at);
            if (can_be_read(bytes))
                vector_push(&our_pages, (struct clock_page){xstrdup(map->path), at, bytes});
        }
    }
}

static void know_ours(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_ours);
}

bool clock_pages_serve(struct task_id task)
{
    know_ours();
    AUTO_FREE char *offsets = file_read_text("/proc/%d/timens_offsets", task.thread);
    return strcmp(offsets ?: "", our_offsets ?: "") == 0;
}

bool clock_pages_are_in(const struct map_event *map)
{
    return strcmp(map->path, "[vvar]") == 0 || strcmp(map->path, "[vvar_vclock]") == 0;
}

uint32_t clock_pages_describe(const struct map_event *map, struct region *regions, uint32_t room)
{
    know_ours();
    uint32_t count = 0;
    vector_each (page, &our_pages) {
        if (count == room || page->offset >= map->size || strcmp(page->mapping, map->path) != 0)
            continue;
        run_addr start = {map->start.v + page->offset};
        regions[count++] =
            (struct region){start, {start.v + PAGE_BYTES}, .readable = true, .ours = page->bytes};
    }
    return count;
}
