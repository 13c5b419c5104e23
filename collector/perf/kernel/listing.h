// What /proc and /sys say of the running kernel's code. `root` is their prefix, for tests.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "elf/address.h"

#include <stdbool.h>

struct kernel_symbol {
    run_addr address;
    const char *name;
    const char *owner; // a module, "bpf" or the like; "" for the kernel itself
    bool is_code, is_local;
};

struct kallsyms {
    char *text;
    VECTOR(struct kernel_symbol) symbols; // by address
};

// The error names any sysctl that hides the addresses. Call kallsyms_deinit() even after a failure.
MUST_USE struct error *kallsyms_read(struct kallsyms *kallsyms, const char *root);
void kallsyms_deinit(struct kallsyms *kallsyms);

struct kernel_module {
    char name[64];
    run_addr start; // of its code
    uint64_t size;  // of its code and data together, which need not lie together
};

typedef VECTOR(struct kernel_module) module_list;

// Appends the loaded modules.
void modules_read(module_list *modules, const char *root);

// A new string, empty if it has none. `module` is NULL for the kernel itself.
char *kernel_build_id(const char *root, const char *module);
