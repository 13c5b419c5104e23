// What look-ahead needs to know of the mappings of a process.
#pragma once

#include "aggregator/model/proc_maps.h"
#include "base/task.h"
#include "collector/lookahead/window/window.h"

// All zeros is an empty layout.
struct layout {
    struct task_id task;
    struct proc_maps maps;
    uint64_t files_hash; // of the executable mappings of files
    uint64_t reading_ns; // how long layout_read() took
    uint64_t code_hash;  // of all executable mappings
};

// False if the thread is gone, or we may not look.
bool layout_read(struct layout *layout, struct task_id task);
void layout_deinit(struct layout *layout);

// Fills in the regions, as a new edition.
void layout_describe(const struct layout *layout, struct process_view *view);

bool layout_is_32_bit(const struct layout *layout);
// Whether it holds AddressSanitizer or LeakSanitizer.
bool layout_has_leak_checker(const struct layout *layout);
