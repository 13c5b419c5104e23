// A private copy of the pages that a window touches, read from the process on first use. Writes go
// to the copy alone.
//
// Pages that the process cannot write are kept from window to window. Nothing tells us when such a
// page changes (a debugger, or mprotect and back), so memory_verify() compares the kept pages that
// a window used once the thread runs again. A page that has ever differed is read afresh each time.
#pragma once

#include "collector/lookahead/window/window.h"

#include <stddef.h>

enum {
    PAGE_BYTES = 4096, // our unit, whatever the kernel's
    TLB_ENTRIES = 256,
    WATCH_LIMIT = 32,
};

// Names the content of a code page: translations of it hold while the name does.
typedef uint32_t code_name;
enum {
    CODE_NAME_LIMIT = 1 << 24
};

struct tlb_entry {
    uint64_t page;
    uint8_t *bytes;
};

struct code_page {
    uint64_t page;
    const uint8_t *bytes;
    code_name name;
};

struct watched_read {
    run_addr address;
    uint64_t value; // its first bytes
    bool shared;    // with other processes
};

// Reads of writable memory, in order. `count` goes on past the limit.
struct watch {
    uint32_t count;
    struct watched_read reads[WATCH_LIMIT];
};

struct memory {
    struct tlb_entry readable[TLB_ENTRIES], writable[TLB_ENTRIES];
    struct code_page executable[TLB_ENTRIES];
    enum window_end failure; // why the last failed access failed
    int64_t effort;          // of the first touches since memory_refresh()
    struct page_store *store;
};

// NULL with errno set on failure.
struct memory *memory_create(void);
// Starts a window. `fd` reads the process's memory by address; it and `view` must last until the
// next call. False if too much is kept; call memory_forget() then.
bool memory_prepare(struct memory *memory, const struct process_view *view, int fd);
// Drops our writes and what the process can have changed, and takes up a new edition of the view.
void memory_refresh(struct memory *memory);
// Reads the last window's pages again, as CPU caches go cold between windows and misses would
// lengthen the stop. Call it before memory_prepare(), with the same arguments.
void memory_warm(struct memory *memory, const struct process_view *view, int fd);
void memory_forget(struct memory *memory);
// False if the window used a kept page that has changed, or can no longer be read.
bool memory_verify(struct memory *memory);
// Records reads in `watch` from now on; NULL ends that.
void memory_watch(struct memory *memory, struct watch *watch);

// These three fail where the thread's own access would.
bool memory_read(struct memory *memory, run_addr address, void *bytes, size_t size);
bool memory_write(struct memory *memory, run_addr address, const void *bytes, size_t size);
const struct code_page *memory_find_code(struct memory *memory, run_addr address);

static inline uint64_t page_of(uint64_t address)
{
    return address & -(uint64_t)PAGE_BYTES;
}

static inline size_t tlb_index(run_addr address)
{
    return address.v / PAGE_BYTES % TLB_ENTRIES;
}

// The fast path: false unless all the bytes lie in one page that is at hand.
static inline bool tlb_find(const struct tlb_entry *tlb, run_addr address, size_t size,
                            uint8_t **bytes)
{
    const struct tlb_entry *entry = &tlb[tlb_index(address)];
    if (__builtin_expect(entry->page != page_of(address.v + size - 1), 0))
        return false;
    *bytes = entry->bytes + address.v % PAGE_BYTES;
    return true;
}

// Valid until the next call.
static inline const struct code_page *memory_code(struct memory *memory, run_addr address)
{
    const struct code_page *code = &memory->executable[tlb_index(address)];
    return code->page == page_of(address.v) ? code : memory_find_code(memory, address);
}
