// How each compiler names functions and positions in its profiles.
#pragma once

#include "aggregator/resolve/compilers/execution.h"
#include "aggregator/resolve/compilers/records.h"
#include "elf/debug_info/probes.h"

struct compiler_options {
    enum compiler reader; // of the profile: GCC or LLVM
    unsigned gcc_version; // of that reader; 0 for the one that built the binary
    const string_list *debug_directories;
    bool ignores_probes, ignores_contexts;
    bool skips_preinliner, keeps_cold_contexts; // the second matters only with the first
    bool keeps_contexts_apart;                  // and does not nest those that should be inlined
    bool omits_symbol_list, hashes_names;       // in LLVM's binary format
};

struct source_keys {
    struct source_profile *profile;
    struct flow_cache *flows;
    enum compiler compiler;
    struct debug_info *lines; // NULL if the profile goes by probes
    struct probe_table probes;
    struct u64_map names; // address of a name in the binary -> the profile's name
};

// Fills a zeroed one, which needs source_keys_deinit() even after a failure. `is_wanted` is as in
// probe_table_init().
MUST_USE struct error *source_keys_init(struct source_keys *source_keys,
                                        struct source_profile *profile, struct flow_cache *flows,
                                        const struct compiler_options *options,
                                        const bool *is_wanted);
void source_keys_deinit(struct source_keys *source_keys);

// The name without the suffixes that the compiler adds after it has read the profile.
const char *source_keys_name(struct source_keys *source_keys, const char *name);
const char *source_keys_scope_name(struct source_keys *source_keys, const struct scope *scope);
// For GCC it has the binary's own discriminator, until gcc_fit_discriminators().
source_key source_keys_position(const struct source_keys *source_keys, struct source_place place);
// The position of the call at which `scope` was inlined.
source_key source_keys_inlined_position(const struct source_keys *source_keys,
                                        const struct scope *scope);
// How many times the compiler duplicated the code there, by unrolling or vectorising it.
uint32_t source_keys_copies(const struct source_keys *source_keys, struct source_place place);
// The line of an instruction, or the probe of a call.
struct source_place source_keys_call_place(struct source_keys *source_keys, link_addr address);
// The name of the function that is entered at the start of `function`, or NULL if none is.
const char *source_keys_callee(struct source_keys *source_keys, const struct function *function);

// Where `scope` was inlined, which it must have been.
static inline struct source_place scope_call_place(const struct scope *scope)
{
    return (struct source_place){scope->caller, scope->call};
}

// Whether `scope` was inlined at a known call. False too if that call has lost its probe.
static inline bool source_keys_knows_caller(const struct source_keys *source_keys,
                                            const struct scope *scope)
{
    return scope->caller && (source_keys->lines || scope->call.line);
}
