// The reading side of one perf ring buffer.
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Positions count bytes since the ring was made, and only grow.
struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t tail;      // copy of data_tail, whose cache line the kernel keeps writing
    uint64_t position;  // of the next record
    uint64_t head;      // the kernel's, when we last looked
    uint64_t full_at;   // the head when the ring was last seen all but full; 0 if never
    bool damaged;       // a record had an impossible size, and what followed it was skipped
    void *joined;       // holds a record that wraps around the end
    const uint8_t *aux; // a second area, which hardware writes into; NULL if there is none
    size_t aux_size;
};

// `pages` is a power of two. The code of the error is EPERM at the limit on locked memory.
MUST_USE struct error *ring_map(struct ring *ring, int fd, size_t pages);
// As ring_map(), for the AUX area. `pages` is at least 2.
MUST_USE struct error *ring_map_aux(struct ring *ring, int fd, size_t pages);
// Also safe on a zeroed ring.
void ring_unmap(struct ring *ring);

// Reads the kernel's head, which makes the records so far visible to ring_peek().
void ring_look(struct ring *ring);
// The next record, in one piece, valid until the next call; NULL if we have read all we saw.
const struct perf_event_header *ring_peek(struct ring *ring);
// Gives the space before `position` back to the kernel.
void ring_release(struct ring *ring);
// Copies what a PERF_RECORD_AUX announced, which is at most `aux_size`, and gives its space back.
void ring_take_aux(struct ring *ring, uint64_t position, size_t size, uint8_t *bytes);
// The AUX head. If read before ring_look(), every PERF_RECORD_AUX up to it is visible or lost.
uint64_t ring_aux_head(const struct ring *ring);
// Whether unreleased AUX data leaves the hardware little room.
bool ring_aux_is_nearly_full(const struct ring *ring);
// Gives the space before `position` back, if that has not been done.
void ring_release_aux(struct ring *ring, uint64_t position);
