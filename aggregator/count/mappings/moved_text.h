// Finds a binary's code in anonymous memory, where programs move it to get huge pages. A page
// counts as the binary's only if it lies where the loader put that page, and holds the same bytes.
#pragma once

#include "aggregator/count/mappings/mapped_files.h"

// Maps what it finds within `anonymous` into `space`, and says whether there was anything. It needs
// the right to read the process's memory. For one that has gone, or goes meanwhile, its parent
// stands in if that has the very same mapping.
bool moved_text_recover(struct mapped_files *files, const struct viewpoint *view,
                        struct mapping anonymous, address_space *space);
