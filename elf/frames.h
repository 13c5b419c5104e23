// How to get from a function's frame to its caller's, by the unwind tables.
#pragma once

#include "elf/image.h"

enum frame_base {
    FRAME_UNKNOWN, // or the outermost, or a signal's
    FRAME_BY_STACK_POINTER,
    FRAME_BY_FRAME_POINTER,
};

struct frame_rule {
    enum frame_base base;
    int32_t size; // from that register to the caller's stack pointer
    // Where these are saved, from the caller's stack pointer; 0 if still in their registers.
    int32_t return_address, frame_pointer;
};

struct frame_rules;

// Keeps a descriptor of its own. NULL if the image has no tables.
struct frame_rules *frame_rules_open(const struct elf_image *image);
void frame_rules_close(struct frame_rules *rules);
struct frame_rule frame_rules_at(struct frame_rules *rules, file_off offset);
