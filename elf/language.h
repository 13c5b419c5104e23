// Whose toolchain built a binary, where that changes how it can be optimised.
#pragma once

#include "elf/symbols.h"

enum language {
    LANGUAGE_OTHER, // C, C++, or not known
    LANGUAGE_GO,    // it holds Go's runtime, even if only as a library
    LANGUAGE_RUST,  // rustc linked it; a C program with a Rust library does not count
};

// `symbols` is empty for a stripped file.
enum language language_of(Elf *elf, const symbol_list *symbols);
