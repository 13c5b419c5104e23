// The mappings of a process at one moment.
#pragma once

#include "collector/lookahead/target/task.h"
#include "collector/lookahead/window.h"
#include "collector/proc_maps.h"

// All zeros is an empty layout.
struct layout {
    char *text; // holds the paths
    VECTOR(struct proc_mapping) mappings;
    uint64_t files_hash; // of the executable mappings of files
    uint64_t code_hash;  // of all executable mappings
};

// False if the thread is gone, or we may not look.
bool layout_read(struct layout *layout, struct task_id task);
void layout_deinit(struct layout *layout);

// Fills in the regions.
void layout_describe(const struct layout *layout, struct process_view *view);
// Replaces what the sink knows of `process`.
void layout_announce(const struct layout *layout, pid_t process, const struct event_sink *sink);

bool layout_is_32_bit(const struct layout *layout);
// Whether it holds AddressSanitizer or LeakSanitizer.
bool layout_has_leak_checker(const struct layout *layout);
