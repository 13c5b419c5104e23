// Finds the files of a profile's binaries by build ID: where they were recorded, under the
// directories to search, in perf's cache, in the debug directories, and last from debuginfod.
#pragma once

#include "aggregator/model/profile.h"

// Set the first three fields and zero the rest.
struct file_search {
    const string_list *search_directories, *debug_directories;
    uint64_t recorded_by; // CLOCK_REALTIME nanoseconds, or 0; a later file is another

    bool indexed;
    VECTOR(struct indexed_file) index; // of the ELF files under the directories to search
};

// NULL if it is not found. A binary with no build ID is found only if its inode is still at its
// path, unchanged.
struct elf_image *file_search_find(struct file_search *places, const struct binary *recorded);
// Adopts each file that is found, and gives every other binary a problem.
void file_search_find_all(struct file_search *places, struct profile *profile);
void file_search_deinit(struct file_search *places);
