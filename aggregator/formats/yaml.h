// BOLT's YAML profile, whose hashes of functions and blocks let llvm-bolt use it on a later build.
// The hashes come from BOLT's own disassembler, so llvm-bolt writes the file.
#pragma once

#include "aggregator/formats/format.h"

extern const struct format YAML_FORMAT;

// Runs a program with no input, and with all its output in the file `log`. Fails if it does.
typedef struct error *tool_runner(char *const *argv, const char *log);

// As the format's own `objection` and `write` together, with that llvm-bolt.
MUST_USE struct error *yaml_write(FILE *out, struct resolved_binary *resolved, const char *bolt,
                                  tool_runner *run);
