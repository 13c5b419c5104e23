// The source lines of a binary's code, and their text. The paths come from its DWARF and are not
// trusted: only regular files of a bounded size are read.
#pragma once

#include "base/u64_map.h"
#include "elf/debug_info/debug_info.h"

#include <jansson.h>

struct source_line {
    struct source_file *file; // NULL if the line is not known
    uint32_t number;
};

struct sources {
    struct debug_info *info; // NULL if there is no DWARF
    char *problem;           // why not
    bool with_text;
    time_t built;
    size_t bytes_read;
    struct u64_map by_name;    // hash of a path -> its file
    struct u64_map by_address; // the same by the address of the path, which spares the hashing
};

// `image` and `debug_directories` must outlive it.
void sources_init(struct sources *sources, const struct elf_image *image,
                  const string_list *debug_directories, bool with_text);
// Also safe on a zeroed one.
void sources_deinit(struct sources *sources);

// For inlined code, the innermost line.
struct source_line sources_find(struct sources *sources, link_addr address);
// Equal for equal lines, and ordered by file and then by number.
uint64_t source_line_key(struct source_line line);
// A new object with "file", "line" and "text", which is null if it cannot be read. It has "stale"
// if the file was written after the binary.
json_t *sources_describe(struct sources *sources, struct source_line line);
