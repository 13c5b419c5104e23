// Finds where an x86-64 `switch` can go, by reading its table.
#pragma once

#include "elf/functions.h"

// `code` holds the function's bytes; `offsets` are those of its first `count` instructions, the
// last of which is an indirect jump. Appends the table's targets if the jump has a form that
// compilers emit. The caller must still check that they are instructions.
void jump_table_targets(const struct function_table *table, const struct function *function,
                        const uint8_t *code, const uint32_t *offsets, size_t count,
                        link_addr_list *targets);
