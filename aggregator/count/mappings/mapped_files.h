// Turns a map event into a binary of the profile. The file is opened at once, through the
// process's own view, because it may be gone or replaced by the time profiles are written; and it
// is checked against what the kernel said, because that may have happened already.
#pragma once

#include "aggregator/count/mappings/address_space.h"
#include "aggregator/model/event.h"
#include "aggregator/model/profile.h"

// Gives each process a tenant, or 0 if it is gone. A file is a binary of its own for each tenant.
struct tenancy {
    uint64_t (*tenant_of)(void *context, pid_t pid); // NULL if there are no tenants
    void *context;
};

struct mapped_files {
    struct profile *profile;
    bool live; // events come from running processes; if not, no file is opened
    struct tenancy tenancy;
    struct u64_map known;  // hash of an event's path and identity -> struct binary
    struct u64_map opened; // the same hash -> which file was opened for it
};

// Whose /proc/PID/root to try. Ancestors mostly share the process's container, and outlive it.
struct viewpoint {
    pid_t pid;
    pid_t ancestors[6]; // nearest first; 0 where there are no more
};

// A file that cannot be opened still gets a binary, with `problem` set, so its counts are kept.
struct mapping mapped_files_resolve(struct mapped_files *files, const struct viewpoint *view,
                                    const struct map_event *map);
// False for the names that the kernel gives to anonymous memory.
bool mapped_files_names_a_file(const char *path);
// Forgets each binary whose address is not a key of `binaries`.
void mapped_files_keep_only(struct mapped_files *files, const struct u64_map *binaries);
void mapped_files_deinit(struct mapped_files *files);

// The file behind a mapping of a live process, or NULL.
struct elf_image *mapped_files_open(pid_t pid, const struct map_event *map);
