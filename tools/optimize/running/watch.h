// Tells whether any process has opened or run certain files.
#pragma once

#include "base/error.h"
#include "base/u64_map.h"
#include "base/vector.h"

// Zero but for `fd`, which is -1, before the first watch_add().
struct watch {
    int fd;
    VECTOR(int) files; // their watch descriptors
    struct u64_map opened;
};

MUST_USE struct error *watch_add(struct watch *watch, const char *path);
// `index` counts the files in the order that they were added.
bool watch_saw(struct watch *watch, size_t index);
void watch_deinit(struct watch *watch);
