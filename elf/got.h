// The two ends of dynamic linking: the slots of the global offset table that the loader fills by
// name, and the symbols that it fills them from. Names live as long as the Elf handle.
#pragma once

#include "elf/functions.h"

struct got_slot {
    link_addr address;
    const char *name;
    uint32_t number; // as in struct function, where the name is that of an ifunc's resolver
};

// By address.
typedef VECTOR(struct got_slot) got_slot_list;

// Fills the empty `slots`.
void got_read_slots(const struct function_table *table, got_slot_list *slots);
// NULL if no slot starts there.
const struct got_slot *got_slot_at(const got_slot_list *slots, link_addr address);

// Appends the symbols that .dynsym defines, with only their address, size, name and type.
void got_read_definitions(Elf *elf, symbol_list *definitions);
