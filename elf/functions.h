// A binary's functions, with the extents and names that llvm-bolt will find in it.
#pragma once

#include "elf/bat.h"
#include "elf/image.h"
#include "elf/symbols.h"
#include "elf/unwind.h"
#include "elf/vmlinux.h"

enum function_origin {
    FUNCTION_FROM_SYMBOL,
    FUNCTION_FROM_UNWIND_ENTRY, // has no name of its own
    FUNCTION_PLT_STUB,          // named after what it calls
    FUNCTION_PLT_HEADER,        // named after its section
};

struct function {
    link_addr start;
    uint32_t size;
    link_addr exception_table;
    const char *name;
    const char *exported_name; // of one that has no name in .symtab, from .dynsym; else NULL
    uint32_t number, file;     // as in struct symbol; but see function_bolt_name()
    const char *file_name;
    enum function_origin origin;
    // The parts of a function that the compiler split (`f`, `f.cold`) form a ring through this
    // index; an unsplit function names itself.
    uint32_t next_part;
};

enum symbol_source {
    SYMBOLS_NONE, // stripped: functions come from the unwind tables alone
    SYMBOLS_OWN,
    SYMBOLS_DEBUG_FILE,
    SYMBOLS_KALLSYMS,
};

struct function_table {
    const struct elf_image *image;
    VECTOR(struct function) functions; // by start
    symbol_list symbols;
    code_mark_list code_marks;
    enum symbol_source symbol_source;
    struct elf_image *debug_file;
    bool has_relocations; // linked with --emit-relocs, or made by llvm-bolt from such a file
    bool is_bolted;       // written by llvm-bolt
    bat_table bat;
    struct kernel_patches patches;
    Elf *elf, *debug_elf;
};

// `image` must outlive the table. For `debug_directories`, see debug_file_find().
MUST_USE struct error *function_table_init(struct function_table *table,
                                           const struct elf_image *image,
                                           const string_list *debug_directories);
// Also safe on a zeroed table, and after a failed init.
void function_table_deinit(struct function_table *table);

// A step of function_table_init(): appends the PLT stubs, unsorted, named after what they call.
void plt_add_functions(struct function_table *table);

// NULL if the address lies in no function.
const struct function *function_table_find(const struct function_table *table, link_addr address);

// A new string: `f`, `local/1`, `puts@PLT`. Not escaped. BOLT numbers local names by address, so in
// a binary that it has reordered they go by source file, as `local/file.c/1`.
char *function_bolt_name(const struct function_table *table, const struct function *function);

// A new string, for messages: its symbol, from .dynsym if need be, demangled; or else BOLT's name.
char *function_shown_name(const struct function_table *table, const struct function *function);

static inline bool function_is_plt(const struct function *function)
{
    return function->origin == FUNCTION_PLT_STUB || function->origin == FUNCTION_PLT_HEADER;
}

static inline bool function_contains(const struct function *function, link_addr address)
{
    return address.v - function->start.v < function->size;
}
