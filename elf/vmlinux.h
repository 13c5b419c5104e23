// What sets a vmlinux apart from other executables.
#pragma once

#include "base/u64_map.h"
#include "elf/image.h"
#include "elf/symbols.h"

// Makes the image's offsets count from _text or _stext. A linked module keeps its own origin.
MUST_USE struct error *vmlinux_set_origin(struct elf_image *image, enum elf_origin origin);

// Where the running kernel has rewritten its code in a way that the file describes.
struct kernel_patches {
    struct u64_map static_keys; // address of a patchable jump or no-op -> the jump's target
    link_addr return_thunk;     // jumps to it become returns; 0 if there is none
};

void kernel_patches_read(struct kernel_patches *patches, const struct elf_image *image,
                         const symbol_list *symbols);
