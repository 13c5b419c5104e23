// Finds a binary's code in anonymous memory, where programs move it to get huge pages. A page
// counts as the binary's only if it lies where the loader put that page, and holds the same bytes.
#pragma once

#include "aggregator/count/mappings/mapped_files.h"

// Adds the code found in `anonymous` to `space`; false if there is none. Needs the right to read
// the process's memory. If the process has exited, its parent is read instead, provided that it has
// an identical mapping.
bool moved_text_recover(struct mapped_files *files, const struct viewpoint *view,
                        struct mapping anonymous, address_space *space);
