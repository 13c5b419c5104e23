// Symbols as their source code spells them.
#pragma once

// A new string: a C++ name, or a Rust name of either scheme, demangled; any other as it is.
char *demangle(const char *symbol);
