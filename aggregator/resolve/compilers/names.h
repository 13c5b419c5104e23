// A compiler looks a function up by the name that it has when the profile is read. Later passes
// clone and split it, and add suffixes that the profile must not have.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// These give the length of the start of a name that the compiler looks for.
size_t name_length_for_llvm(const char *name);
size_t name_length_for_gcc(const char *name, unsigned gcc_version);
// A symbol, unlike a DWARF name, may end in the name of any CPU, as with target_clones.
size_t symbol_length_for_gcc(const char *symbol, unsigned gcc_version);

// Where it is not inlined, clang looks for most functions by what precedes their first dot. So the
// versions for each CPU, and the OpenMP regions of a function, go by that function's name.
size_t name_length_for_clang_outlined(const char *name);

// Whether it is in Rust's legacy mangling, with dots for a path. rustc finds no such function.
bool name_is_lost_on_rustc(const char *name);
// Whether LLVM split it off a coroutine, so that no call in the source leads to it.
bool name_is_of_coroutine_part(const char *name);
