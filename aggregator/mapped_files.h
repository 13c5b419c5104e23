// Turns a map event into a binary of the profile. The file is opened at once, through the
// process's own view, because it may be gone or replaced by the time profiles are written; and it
// is checked against what the kernel said, because that may have happened already.
#pragma once

#include "aggregator/address_space.h"
#include "aggregator/event.h"
#include "aggregator/profile.h"

struct mapped_files {
    struct profile *profile;
    bool live;            // the events are this machine's, now; otherwise no file is opened
    struct u64_map known; // hash of an event's path and identity -> struct binary
};

// A file that cannot be opened still gets a binary, with `problem` set, so its counts are kept.
struct mapping mapped_files_resolve(struct mapped_files *files, pid_t pid,
                                    const struct map_event *map);
void mapped_files_deinit(struct mapped_files *files);
