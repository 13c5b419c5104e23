#include "collector/perf/events/ring.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

// With less room than this, a mapping record may not have fitted.
enum {
    ROOM_FOR_A_RECORD = 1024
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

struct error *ring_map(struct ring *ring, int fd, size_t pages)
{
    // Writable, or the kernel would overwrite records that we have not read.
    void *memory = mmap(NULL, (pages + 1) * page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_errno(errno, "cannot map a ring buffer");
    *ring = (struct ring){
        .control = memory, .data = (uint8_t *)memory + page_size(), .size = pages * page_size()};
    ring->tail = ring->position = ring->head = ring->control->data_tail;
    return NULL;
}

struct error *ring_map_aux(struct ring *ring, int fd, size_t pages)
{
    struct perf_event_mmap_page *control = ring->control;
    control->aux_offset = page_size() + ring->size;
    control->aux_size = pages * page_size();
    void *memory = mmap(NULL, control->aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                        (off_t)control->aux_offset);
    if (memory == MAP_FAILED)
        return error_errno(errno, "cannot map a trace buffer");
    ring->aux = memory;
    ring->aux_size = control->aux_size;
    return NULL;
}

void ring_take_aux(struct ring *ring, uint64_t position, size_t size, uint8_t *bytes)
{
    size_t offset = position & (ring->aux_size - 1), before_end = ring->aux_size - offset;
    size_t first = size < before_end ? size : before_end;
    memcpy(mempcpy(bytes, ring->aux + offset, first), ring->aux, size - first);
    ring_release_aux(ring, position + size);
}

uint64_t ring_aux_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
}

bool ring_aux_is_nearly_full(const struct ring *ring)
{
    return ring_aux_head(ring) - ring->control->aux_tail > ring->aux_size / 4 * 3;
}

void ring_release_aux(struct ring *ring, uint64_t position)
{
    if (position > ring->control->aux_tail)
        __atomic_store_n(&ring->control->aux_tail, position, __ATOMIC_SEQ_CST);
}

void ring_unmap(struct ring *ring)
{
    if (ring->aux)
        munmap((void *)ring->aux, ring->aux_size);
    if (ring->control)
        munmap(ring->control, ring->size + page_size());
    free(ring->joined);
    *ring = (struct ring){0};
}

static uint64_t load_head(struct ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    if (head - ring->tail > ring->size - ROOM_FOR_A_RECORD)
        ring->full_at = head;
    return head;
}

void ring_look(struct ring *ring)
{
    ring->head = load_head(ring);
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
    if (ring->position == ring->head)
        return NULL;
    size_t offset = ring->position & (ring->size - 1), before_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    size_t size = record->size;
    if (size < sizeof *record || size % 8 || size > ring->head - ring->position ||
        size > ring->size) {
        ring->damaged = true;
        ring->position = ring->head;
        return NULL;
    }
    if (size <= before_end)
        return record;
    ring->joined = xreallocarray(ring->joined, size, 1);
    memcpy(mempcpy(ring->joined, record, before_end), ring->data, size - before_end);
    return ring->joined;
}

void ring_release(struct ring *ring)
{
    load_head(ring);
    ring->tail = ring->position;
    // A full barrier: our reads must be done before the kernel may reuse the space.
    __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_SEQ_CST);
}
