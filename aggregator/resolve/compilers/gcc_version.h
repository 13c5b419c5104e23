// What differs among the releases of GCC that read a profile.
#pragma once

#include "aggregator/resolve/compilers/execution.h"
#include "aggregator/resolve/compilers/records.h"

// The first major version that does so.
enum {
    GCC_READS_AUTOFDO = 5,
    GCC_READS_FORMAT_2 = 12,
    GCC_READS_DISCRIMINATORS = 13,
    GCC_READS_FORMAT_3 = 16,
    GCC_KEEPS_EARLY_SUFFIXES = 16,  // such as "._omp_fn.0"
    GCC_MERGES_UNUSED_INLINES = 16, // into the function itself
    GCC_MARKS_COPIES = 16,          // of code, in the upper bits of discriminators
};

// Parses the value of --gcc-version, such as "14" or "14.2.0".
MUST_USE struct error *gcc_version_parse(const char *text, unsigned *version);
// The version of the file format that this GCC reads.
unsigned gcc_format_version(unsigned gcc_version);

// Picks the GCC version that built most of what ran. Adds a note for any other with a large share.
unsigned gcc_version_choose(struct debug_info *lines, const run_list *runs, string_list *notes);

// The discriminator by which `reader` finds a call that `builder` inlined.
uint32_t gcc_call_discriminator(unsigned builder, unsigned reader, uint32_t discriminator);
// Turns the discriminators of all lines from the binary's into those of the profile's reader.
void gcc_fit_discriminators(struct source_profile *profile);
