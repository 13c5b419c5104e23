// The symbols of a binary's loaded sections, in the order and with the numbering that BOLT uses.
#pragma once

#include "base/u64_map.h"
#include "base/vector.h"
#include "elf/address.h"
#include "elf/sections.h"

struct symbol {
    link_addr address;
    uint64_t size;
    const char *name;      // lives as long as the Elf handle
    uint32_t index;        // in the symbol table
    uint32_t number;       // of a local symbol: its place, from 1, among those of its name; else 0
    uint32_t file;         // of a local symbol: the index of its STT_FILE symbol; else 0
    const char *file_name; // of that symbol, or NULL
    uint8_t type;          // STT_*
    bool in_code;
};

typedef VECTOR(struct symbol) symbol_list;

// Arm's mapping symbols ($x, $d.1) name nothing, and say where code and the data within it start.
struct code_mark {
    link_addr address;
    bool is_data;
};

typedef VECTOR(struct code_mark) code_mark_list;

// Appends the symbols of .symtab by address, functions first. False if there is no such table.
bool symbols_read(Elf *elf, symbol_list *symbols, code_mark_list *marks);
bool code_marks_say_data(const code_mark_list *marks, link_addr address);
// 0 if there is no such symbol.
link_addr symbols_address_of(const symbol_list *symbols, const char *name);

// Maps the address of each function in .dynsym to its name, which lives as long as the handle. Of
// several aliases it takes the plainest: `malloc`, not `__libc_malloc`.
void exports_read(Elf *elf, struct u64_map *names);
