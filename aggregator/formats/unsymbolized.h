// llvm-profgen's text of ranges and branches, before they are tied to the source.
#pragma once

#include "aggregator/model/profile.h"
#include "aggregator/resolve/linked.h"

#include <stdio.h>

// What its addresses count from.
enum unsymbolized_base {
    BASE_FIRST_CODE_PAGE,
    BASE_FIRST_SEGMENT,
    BASE_ZERO,
};

// Without contexts.
void unsymbolized_write(FILE *out, const struct linked_profile *linked,
                        enum unsymbolized_base base);

// Set the first three fields and zero the rest.
struct unsymbolized_reader {
    struct profile *profile;
    const struct elf_image *image;
    enum unsymbolized_base base;

    bool has_contexts; // the text has contexts; their counts are summed
    uint64_t lists, lines_left;
};

// Takes each line that is not blank.
MUST_USE struct error *unsymbolized_add_line(struct unsymbolized_reader *reader, char *line);
MUST_USE struct error *unsymbolized_finish(const struct unsymbolized_reader *reader);
