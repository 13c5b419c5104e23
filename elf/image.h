// An open ELF executable or library: its identity and its segments. The descriptor is kept, so the
// file may be deleted or renamed over. It is read, never mapped, so truncation cannot crash us.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "elf/address.h"

#include <stdbool.h>
#include <sys/stat.h>

// The file-backed part of a PT_LOAD.
struct elf_segment {
    file_off offset;
    link_addr address;
    uint64_t size;
    bool executable;
};

// What the offsets of a binary's counts start from. The kernel is not mapped from a file, and may
// be recorded without one, so its counts go by a symbol, which also undoes KASLR. Profiles store
// these values.
enum elf_origin {
    ORIGIN_FILE = 0,
    ORIGIN_TEXT = 1,   // the kernel's _text
    ORIGIN_STEXT = 2,  // its _stext, where _text is not listed
    ORIGIN_MODULE = 3, // the start of a module's code
};

struct elf_image {
    int fd;
    char *path;
    char *root;         // the directory that was "/" to `path` when it was opened; may be NULL
    char *debug_path;   // where its debug file is, if that is known
    char *package_path; // the same for its .dwp
    bool is_stand_in;   // found by build ID, so its name says nothing
    struct stat status; // when it was opened
    uint16_t machine;   // EM_*
    char *build_id;     // hexadecimal, of any length; "" if there is none
    VECTOR(struct elf_segment) segments;
    enum elf_origin origin;
    link_addr origin_address; // unused with ORIGIN_FILE
    bool names_only;          // it has symbols, but no code and no true link addresses
};

// Takes over `fd`, even on failure. `path` is for messages and for finding debug files. The code of
// the error is ENOEXEC if the file is not ELF.
MUST_USE struct error *elf_image_adopt(int fd, const char *path, struct elf_image **image);
MUST_USE struct error *elf_image_open(const char *path, struct elf_image **image);
// NULL where that would fail.
struct elf_image *elf_image_try_open(const char *path);
// NULL if we are out of descriptors.
struct elf_image *elf_image_copy(const struct elf_image *image);
void elf_image_close(struct elf_image *image);

static inline void elf_image_cleanup(struct elf_image **image)
{
    elf_image_close(*image);
}

// Translates through the executable segment that holds `offset`; no base address is guessed.
bool elf_image_link_address(const struct elf_image *image, file_off offset, link_addr *address);

// The reverse. Leaves `offset` alone if the address is in no executable segment.
void elf_image_file_offset(const struct elf_image *image, link_addr address, file_off *offset);

// Linkers point the debug information of discarded code at 0, 1 or -1, which this rules out even
// where the ELF header is mapped with the code.
static inline bool elf_image_is_code(const struct elf_image *image, link_addr address)
{
    vector_each (segment, &image->segments) {
        if (segment->executable && address.v - segment->address.v < segment->size)
            return address.v > 1;
    }
    return false;
}

// False for a debug file.
bool elf_image_has_code(const struct elf_image *image);
// Whether it is linked to run in the upper half of the address space.
bool elf_image_is_kernel(const struct elf_image *image);

// False unless one segment holds all the bytes and the file still has them.
bool elf_image_read(const struct elf_image *image, link_addr address, void *bytes, size_t size);

// A hash of where the executable segments lie. Stripping keeps it; tools that move code about the
// file while keeping the build ID do not.
uint64_t elf_image_layout(const struct elf_image *image);

// Whether the file has been overwritten in place, with another program, since it was opened.
bool elf_image_overwritten(const struct elf_image *image);

#define CHANGED_WHILE_READ                                                                         \
    "changed while it was read; put that build back, and convert the counts again"

// Fails if the file has been written to since it had the status `then`.
MUST_USE struct error *elf_image_check_unchanged(const struct elf_image *image,
                                                 const struct stat *then);
