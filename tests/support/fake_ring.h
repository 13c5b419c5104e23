// The kernel's side of a perf ring, in the real layout, on a memory file.
#pragma once

#include "aggregator/model/event.h"

#include <linux/perf_event.h>

struct fake_ring {
    int fd;
    struct perf_event_mmap_page *control;
    size_t size;   // of the data; set it to what the reader maps
    size_t wraps;  // records that straddled the end
    pid_t running; // the task that writes records other than samples
};

// Returns a descriptor for the reader, who owns it.
int fake_ring_init(struct fake_ring *ring, size_t size);
void fake_ring_deinit(struct fake_ring *ring);

// False if there is no room.
bool fake_ring_write(struct fake_ring *ring, const struct perf_event_header *record);

// Records in the layout that our own attrs ask for.
bool fake_ring_sample(struct fake_ring *ring, uint64_t time, pid_t pid,
                      const struct sample_event *sample);
bool fake_ring_map(struct fake_ring *ring, uint64_t time, pid_t pid, uint64_t start, uint64_t size,
                   const char *path);
// That `running` leaves the CPU.
bool fake_ring_switch(struct fake_ring *ring, uint64_t time, pid_t next, bool cpu_wide);
// Any other record: `body`, then the trailer.
bool fake_ring_record(struct fake_ring *ring, uint64_t time, uint32_t type, const void *body,
                      size_t size);
