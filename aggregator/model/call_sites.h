// Tells calls and returns from other branches while samples arrive. Each address is decoded once.
#pragma once

#include "elf/decode.h"
#include "elf/image.h"

struct call_sites;

// Takes over `image`. NULL if its code cannot be read.
struct call_sites *call_sites_open(struct elf_image *image);
void call_sites_close(struct call_sites *sites);

// Only `kind` and `length` are set; INSN_NONE if there is no instruction.
struct insn call_sites_decode(struct call_sites *sites, file_off offset);
// Whether a function starts here. Without unwind tables, true unless a call precedes the offset.
bool call_sites_is_entry(struct call_sites *sites, file_off offset);
// Whether a function has yet to set up its frame there, or is taking it down.
bool call_sites_is_between_frames(struct call_sites *sites, file_off offset);
