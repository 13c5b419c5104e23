#include "aggregator/count/mappings/moved_text.h"

#include "aggregator/model/proc_maps.h"
#include "base/file.h"

enum {
    SMALLEST_PAGE = 4096,
};

struct search {
    int memory;
    struct mapping anonymous;
    address_space *space;
    bool found;
};

static bool holds_same_bytes(const struct search *search, const struct mapping *page)
{
    uint8_t running[SMALLEST_PAGE], stored[SMALLEST_PAGE];
    return file_read_at(search->memory, page->start.v, running, page->size) &&
           file_read_at(page->binary->image->fd, page->offset.v, stored, page->size) &&
           memcmp(running, stored, page->size) == 0;
}

// `text` is where an executable segment was loaded.
static void compare_pages(struct search *search, struct mapping text)
{
    struct mapping shared = mapping_part(text, search->anonymous.start, search->anonymous.size);
    uint64_t end = shared.start.v + shared.size, run_start = shared.start.v;
    for (uint64_t at = run_start, next; at < end; at = next) {
        struct mapping page =
            mapping_part(shared, (run_addr){at}, SMALLEST_PAGE - at % SMALLEST_PAGE);
        next = at + page.size;
        bool same = holds_same_bytes(search, &page);
        if (same && next < end)
            continue;
        struct mapping run =
            mapping_part(shared, (run_addr){run_start}, (same ? next : at) - run_start);
        address_space_map(search->space, run);
        search->found |= run.size != 0;
        run_start = next;
    }
}

// One mapping of a binary gives the load address of all its segments. A page that two segments
// share is ambiguous, so both are tried.
static void search_beside(struct search *search, struct binary *binary,
                          const struct map_event *neighbour)
{
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    __auto_type segments = binary->image->segments;
    vector_each (loaded, &segments) {
        if (neighbour->offset.v + page_size <= loaded->offset.v ||
            neighbour->offset.v >= loaded->offset.v + loaded->size)
            continue;
        uint64_t bias =
            neighbour->start.v - (loaded->address.v - loaded->offset.v + neighbour->offset.v);
        vector_each (segment, &segments) {
            if (segment->executable)
                compare_pages(search, (struct mapping){.start = {bias + segment->address.v},
                                                       .size = segment->size,
                                                       .offset = segment->offset,
                                                       .binary = binary});
        }
    }
}

static bool search_task(struct mapped_files *files, const struct viewpoint *view,
                        struct task_id task, struct mapping anonymous, address_space *space)
{
    bool stands_in = task.process != view->pid;
    AUTO(proc_maps_deinit) struct proc_maps maps;
    proc_maps_read(&maps, task);
    const struct map_event *itself = NULL, *neighbours[2] = {0};
    vector_each (mapping, &maps.mappings) {
        const struct map_event *map = &mapping->map;
        if (anonymous.start.v - map->start.v < map->size)
            itself = mapping->executable ? map : NULL;
        else if (mapped_files_names_a_file(map->path) && !neighbours[1])
            neighbours[map->start.v > anonymous.start.v] = map;
    }
    if (!itself ||
        (stands_in && (itself->start.v != anonymous.start.v || itself->size != anonymous.size)))
        return false;
    AUTO_CLOSE int memory = task_open_memory(task);
    struct search search = {memory, mapping_part(anonymous, itself->start, itself->size), space,
                            false};
    for (size_t i = 0; memory >= 0 && i < COUNT_OF(neighbours); i++) {
        // If this range maps the neighbour's file, the anonymous code has since been replaced.
        if (!neighbours[i] || neighbours[i]->inode == itself->inode)
            continue;
        struct binary *binary = mapped_files_resolve(files, view, neighbours[i]).binary;
        if (binary && binary->image)
            search_beside(&search, binary, neighbours[i]);
    }
    return search.found;
}

bool moved_text_recover(struct mapped_files *files, const struct viewpoint *view,
                        struct mapping anonymous, address_space *space)
{
    // A thread that exits during the search spoils it. Then try another thread, then the parent.
    const pid_t witnesses[] = {view->pid, view->pid, view->ancestors[0]};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(witnesses); i++) {
        struct task_id task = task_alive_in(witnesses[i]);
        found |= search_task(files, view, task, anonymous, space);
        if (task_has_memory(task))
            break;
    }
    return found;
}
