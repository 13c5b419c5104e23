// BOLT's address translation table, which `llvm-bolt --enable-bat` leaves in its output. It leads
// from places in the rewritten functions back to offsets in the original ones.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "elf/address.h"
#include "elf/sections.h"

struct bat_entry {
    uint32_t output, input; // offsets in the rewritten and the original function
    bool is_branch;         // or else it starts a block
};

struct bat_function {
    link_addr start;
    link_addr parent;                 // the hot part, if this is a cold one; else `start`
    VECTOR(struct bat_entry) entries; // by output offset, which may repeat
};

// By start. Empty if the file has no table.
typedef VECTOR(struct bat_function) bat_table;

MUST_USE struct error *bat_read(Elf *elf, bat_table *table);
void bat_free(bat_table *table);

// NULL for a function that BOLT left as it was.
const struct bat_function *bat_find(const bat_table *table, link_addr start);
// Translates an offset to the original function. A branch's source becomes the offset of the
// original branch; any other offset keeps its distance from the entry before it.
uint32_t bat_translate(const struct bat_function *function, uint32_t offset, bool is_source);
