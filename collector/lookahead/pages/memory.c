#include "collector/lookahead/pages/memory.h"

#include "base/u64_map.h"
#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/pages/warmth.h"

#include <string.h>
#include <unistd.h>

enum {
    WINDOW_PAGES = 2048, // bounds a stop to a few milliseconds
    KEPT_PAGES = 16384,
    TOUCH_AHEAD = 256, // pages
};

struct kept_page {
    uint64_t key; // 0 in an empty slot
    uint32_t index;
    code_name name : 31;
    bool changes : 1;
};

// A page as this window has it. Shared memory can show one at several addresses.
struct copy {
    uint64_t page, key;
    uint8_t *bytes;
    struct kept_page *unverified;
    code_name name; // once it has been executed
    bool written;
    bool stale; // to be read again before its next use
};

struct placement {
    uint64_t page;
    const struct region *region; // NULL in an empty slot
    struct copy *copy;
};

struct page_store {
    uint8_t kept_bytes[KEPT_PAGES][PAGE_BYTES];
    uint8_t fresh_bytes[WINDOW_PAGES][PAGE_BYTES];
    struct kept_page kept[2 * KEPT_PAGES];
    struct placement placements[2 * WINDOW_PAGES];
    struct copy copies[WINDOW_PAGES];
    uint32_t kept_count, fresh_count, copy_count, pages_touched;
    code_name last_name;
    size_t kept_touched, fresh_touched;

    struct warmth warmth;

    const struct process_view *view;
    uint32_t edition; // of the view, which `placements` point into
    int fd;
    struct watch *watch;
    struct memory memory;
};

struct memory *memory_create(void)
{
    struct page_store *store = arena_reserve(sizeof *store);
    if (!store)
        return NULL;
    store->memory.store = store;
    warmth_init(&store->warmth);
    arena_touch(store->fresh_bytes, &store->fresh_touched, 0, (size_t)TOUCH_AHEAD * PAGE_BYTES);
    memory_forget(&store->memory);
    return &store->memory;
}

void memory_forget(struct memory *memory)
{
    struct page_store *store = memory->store;
    memset(store->kept, 0, sizeof store->kept);
    store->kept_count = store->last_name = 0;
}

// No page has an address of all ones.
static void flush_data_tlb(struct memory *memory)
{
    memset(memory->readable, 0xff, sizeof memory->readable);
    memset(memory->writable, 0xff, sizeof memory->writable);
}

bool memory_prepare(struct memory *memory, const struct process_view *view, int fd)
{
    struct page_store *store = memory->store;
    store->view = view;
    store->fd = fd;
    store->edition = view->edition;
    store->fresh_count = store->copy_count = store->pages_touched = 0;
    memset(store->placements, 0, sizeof store->placements);
    if (store->kept_count + WINDOW_PAGES > KEPT_PAGES ||
        store->last_name + WINDOW_PAGES >= CODE_NAME_LIMIT)
        return false;
    size_t used = (size_t)store->kept_count * PAGE_BYTES;
    arena_touch(store->kept_bytes, &store->kept_touched, used,
                used + (size_t)TOUCH_AHEAD * PAGE_BYTES);
    return true;
}

static bool is_fresh(const struct page_store *store, const struct copy *copy)
{
    return copy->bytes >= store->fresh_bytes[0];
}

void memory_refresh(struct memory *memory)
{
    struct page_store *store = memory->store;
    if (store->edition != store->view->edition)
        memset(store->placements, 0, sizeof store->placements);
    store->edition = store->view->edition;
    for (uint32_t i = 0; i < store->copy_count; i++)
        store->copies[i].stale = is_fresh(store, &store->copies[i]);
    memory->effort = 0;
    memset(memory->executable, 0xff, sizeof memory->executable);
    memory_watch(memory, NULL);
}

void memory_watch(struct memory *memory, struct watch *watch)
{
    memory->store->watch = watch;
    flush_data_tlb(memory);
}

static const struct region *region_at(const struct process_view *view, uint64_t page)
{
    uint32_t low = 0, high = view->region_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (view->regions[middle].end.v <= page)
            low = middle + 1;
        else
            high = middle;
    }
    const struct region *region = &view->regions[low];
    return low < view->region_count && region->start.v <= page ? region : NULL;
}

// Code from a file is the same in every process, wherever it lies; relocated data is not.
static uint64_t key_of(const struct process_view *view, const struct region *region, uint64_t page)
{
    uint64_t in_file = hash_u64(region->file + region->offset.v + (page - region->start.v));
    if (region->file && (region->shared || region->executable))
        return in_file ?: 1;
    uint64_t in_process = hash_u64(view->identity + page) + (region->file ? in_file : 0);
    return hash_u64(in_process) ?: 1;
}

static struct kept_page *kept_slot(struct page_store *store, uint64_t key)
{
    const size_t slots = (size_t)2 * KEPT_PAGES;
    size_t at = key % slots;
    while (store->kept[at].key && store->kept[at].key != key)
        at = (at + 1) % slots;
    return &store->kept[at];
}

static void keep(struct page_store *store, struct kept_page *slot, uint64_t key)
{
    *slot = (struct kept_page){key, store->kept_count++, .name = ++store->last_name};
}

static bool fetch(const struct page_store *store, uint64_t page, uint8_t *bytes)
{
    return pread(store->fd, bytes, PAGE_BYTES, (off_t)page) == PAGE_BYTES;
}

// The kernel may be updating its clock data, so it is copied until it holds still.
static bool fetch_from(const struct page_store *store, const struct region *region, uint64_t page,
                       uint8_t *bytes)
{
    if (!region->ours)
        return fetch(store, page, bytes);
    do {
        memcpy(bytes, region->ours, PAGE_BYTES);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (memcmp(bytes, region->ours, PAGE_BYTES) != 0);
    return true;
}

static struct copy *make_copy(struct page_store *store, const struct region *region, uint64_t page)
{
    struct copy copy = {.page = page, .key = key_of(store->view, region, page)};
    for (uint32_t i = 0; region->shared && i < store->copy_count; i++) {
        if (store->copies[i].key == copy.key && is_fresh(store, &store->copies[i]))
            return &store->copies[i];
    }
    bool constant = region->file && !region->writable && !region->shared;
    struct kept_page *slot = constant ? kept_slot(store, copy.key) : NULL;
    if (slot && slot->key && !slot->changes) {
        copy.bytes = store->kept_bytes[slot->index];
        copy.unverified = slot;
    } else if (slot && !slot->key) {
        copy.bytes = store->kept_bytes[store->kept_count];
        if (!fetch(store, page, copy.bytes))
            return NULL;
        keep(store, slot, copy.key);
    } else {
        copy.bytes = store->fresh_bytes[store->fresh_count++];
        copy.stale = true;
    }
    store->copies[store->copy_count] = copy;
    return &store->copies[store->copy_count++];
}

static const struct placement *find_placement(struct memory *memory, run_addr address)
{
    struct page_store *store = memory->store;
    const size_t slots = (size_t)2 * WINDOW_PAGES;
    uint64_t page = page_of(address.v);
    size_t at = hash_u64(page) % slots;
    for (; store->placements[at].region; at = (at + 1) % slots) {
        if (store->placements[at].page == page)
            return &store->placements[at];
    }
    memory->failure = END_LIMIT;
    if (store->pages_touched == WINDOW_PAGES)
        return NULL;
    store->pages_touched++;
    memory->failure = END_UNREADABLE;
    const struct region *region = region_at(store->view, page);
    struct copy *copy = region && region->readable ? make_copy(store, region, page) : NULL;
    if (!copy)
        return NULL;
    if (region->writable)
        memory->effort += warmth_touch(&store->warmth, copy->key);
    store->placements[at] = (struct placement){page, region, copy};
    return &store->placements[at];
}

static const struct placement *place(struct memory *memory, run_addr address)
{
    const struct placement *found = find_placement(memory, address);
    if (!found || !found->copy->stale)
        return found;
    struct copy *copy = found->copy;
    memory->failure = END_UNREADABLE;
    if (!fetch_from(memory->store, found->region, found->page, copy->bytes))
        return NULL;
    memory->failure = END_DEADLINE;
    if (memory->store->view->is_released)
        return NULL;
    copy->stale = copy->written = false;
    copy->name = 0;
    return found;
}

static size_t within_page(run_addr address, size_t size)
{
    size_t room = PAGE_BYTES - address.v % PAGE_BYTES;
    return size < room ? size : room;
}

static void note_read(struct watch *watch, const struct region *region, run_addr address,
                      const uint8_t *bytes, size_t size)
{
    if ((!region->writable && !region->shared) || watch->count++ >= WATCH_LIMIT)
        return;
    struct watched_read *read = &watch->reads[watch->count - 1];
    *read = (struct watched_read){address, .shared = region->shared};
    memcpy(&read->value, bytes, size < sizeof read->value ? size : sizeof read->value);
}

bool memory_read(struct memory *memory, run_addr address, void *bytes, size_t size)
{
    for (uint8_t *out = bytes; size;) {
        const struct placement *found = place(memory, address);
        if (!found)
            return false;
        size_t part = within_page(address, size);
        memcpy(out, found->copy->bytes + address.v % PAGE_BYTES, part);
        if (memory->store->watch)
            note_read(memory->store->watch, found->region, address, out, part);
        else
            memory->readable[tlb_index(address)] =
                (struct tlb_entry){found->page, found->copy->bytes};
        out += part, address.v += part, size -= part;
    }
    return true;
}

bool memory_write(struct memory *memory, run_addr address, const void *bytes, size_t size)
{
    for (const uint8_t *in = bytes; size;) {
        const struct placement *found = place(memory, address);
        if (!found)
            return false;
        if (!found->region->writable || found->copy->name) {
            memory->failure = found->region->writable ? END_CODE_WRITTEN : END_FAULT;
            return false;
        }
        found->copy->written = true;
        size_t part = within_page(address, size);
        memcpy(found->copy->bytes + address.v % PAGE_BYTES, in, part);
        // Compiled code also reads through this TLB.
        if (!memory->store->watch)
            memory->writable[tlb_index(address)] =
                (struct tlb_entry){found->page, found->copy->bytes};
        in += part, address.v += part, size -= part;
    }
    return true;
}

// A page that was read afresh keeps its name, and so its translations, if its bytes are unchanged.
static code_name name_of(struct page_store *store, const struct copy *copy)
{
    struct kept_page *slot = kept_slot(store, copy->key);
    if (!slot->key)
        keep(store, slot, copy->key);
    uint8_t *kept = store->kept_bytes[slot->index];
    if (kept == copy->bytes)
        return slot->name;
    slot->changes = true;
    if (memcmp(kept, copy->bytes, PAGE_BYTES) != 0) {
        // Another mapping of this file page may be using the kept bytes right now.
        for (uint32_t i = 0; i < store->copy_count; i++) {
            if (store->copies[i].bytes == kept)
                return ++store->last_name;
        }
        memcpy(kept, copy->bytes, PAGE_BYTES);
        slot->name = ++store->last_name;
    }
    return slot->name;
}

const struct code_page *memory_find_code(struct memory *memory, run_addr address)
{
    const struct placement *found = place(memory, address);
    if (!found)
        return NULL;
    struct copy *copy = found->copy;
    if (!found->region->executable || copy->written) {
        memory->failure = found->region->executable ? END_CODE_WRITTEN : END_FAULT;
        return NULL;
    }
    if (!copy->name)
        copy->name = name_of(memory->store, copy);
    struct code_page *code = &memory->executable[tlb_index(address)];
    *code = (struct code_page){found->page, copy->bytes, copy->name};
    return code;
}

bool memory_verify(struct memory *memory)
{
    struct page_store *store = memory->store;
    bool unchanged = true;
    for (uint32_t i = 0; i < store->copy_count; i++) {
        const struct copy *copy = &store->copies[i];
        uint8_t now[PAGE_BYTES];
        if (!copy->unverified)
            continue;
        if (!fetch(store, copy->page, now))
            return false;
        if (memcmp(now, copy->bytes, PAGE_BYTES) != 0) {
            copy->unverified->changes = true;
            unchanged = false;
        }
    }
    return unchanged;
}

void memory_warm(struct memory *memory, const struct process_view *view, int fd)
{
    struct page_store *store = memory->store;
    store->fd = fd;
    arena_warm(store->kept, sizeof store->kept);
    arena_warm(&store->warmth, sizeof store->warmth);
    for (uint32_t i = store->copy_count; i--;) {
        const struct copy *copy = &store->copies[i];
        const struct region *region = region_at(view, copy->page);
        if (is_fresh(store, copy) && region && region->writable && !region->shared)
            fetch(store, copy->page, copy->bytes);
    }
}
