// How each compiler names functions and positions in its profiles.
#pragma once

#include "aggregator/compilers/execution.h"
#include "aggregator/compilers/records.h"
#include "elf/debug_info/probes.h"

struct compiler_options {
    enum compiler reader; // of the profile: GCC or LLVM
    unsigned gcc_version; // of that reader; 0 for the one that built the binary
    const string_list *debug_directories;
    bool ignores_probes, ignores_contexts, keeps_cold_contexts;
};

struct keying {
    struct source_profile *profile;
    struct flow_cache *flows;
    enum compiler compiler;
    struct debug_info *lines; // NULL if the profile goes by probes
    struct probe_table probes;
    struct u64_map names; // the profile's, by the address of the binary's
};

// Fills a zeroed one, which needs keying_deinit() even after a failure. `is_wanted` is as in
// probe_table_init().
MUST_USE struct error *keying_init(struct keying *keying, struct source_profile *profile,
                                   struct flow_cache *flows, const struct compiler_options *options,
                                   const bool *is_wanted);
void keying_deinit(struct keying *keying);

// Less what the compiler adds to a name after it has read the profile.
const char *keying_name(struct keying *keying, const char *name);
const char *keying_scope_name(struct keying *keying, const struct scope *scope);
// For GCC it has the binary's own discriminator, until gcc_fit_discriminators().
source_key keying_key(const struct keying *keying, struct source_place place);
// That of the call at which `scope` was inlined.
source_key keying_inlined_key(const struct keying *keying, const struct scope *scope);
// How many times the compiler duplicated the code there, by unrolling or vectorising it.
uint32_t keying_copies(const struct keying *keying, struct source_place place);
// The line of an instruction, or the probe of a call.
struct source_place keying_call_place(struct keying *keying, link_addr address);
// The name of the function that is entered at the start of `function`, or NULL if none is.
const char *keying_callee(struct keying *keying, const struct function *function);

// Where `scope` was inlined, which it must have been.
static inline struct source_place scope_call_place(const struct scope *scope)
{
    return (struct source_place){scope->caller, scope->call};
}

// False also where it was inlined at a call that had lost its probe.
static inline bool keying_knows_caller(const struct keying *keying, const struct scope *scope)
{
    return scope->caller && (keying->lines || scope->call.line);
}
