// What BOLT's formats share: when they are of no use, and the llvm-bolt command that reads them.
#pragma once

#include "aggregator/formats/format.h"

#define INSTALLING_BOLT "install it, on Debian or Ubuntu with sudo apt install bolt-22"

enum {
    OLDEST_BOLT = 15,
    FIRST_BOLT_WITH_STALE_MATCHING = 17,
};

// The name under which PATH has it, as a new string; "llvm-bolt" if it has none.
char *bolt_program_name(void);
bool bolt_is_installed(void);

// As `objection` in struct format.
const char *bolt_profile_objection(const struct resolved_binary *resolved);
// `reading_flags` tell llvm-bolt what kind of file `path` is, each after a space.
void bolt_advise(struct next_step *step, const char *path, const char *reading_flags,
                 const struct binary_result *result);

// Why llvm-bolt must not be given an analysed binary, or NULL.
const char *bolt_rewriting_objection(const struct binary_result *result);
// The llvm-bolt flags that suit the binary, each after a space, as a new string.
char *bolt_flags(const struct binary_result *result);
// The same for that major version, and not for the installed one.
char *bolt_flags_for_version(const struct binary_result *result, int version);
