#include "aggregator/compilers/keying.h"

#include "aggregator/compilers/gcc_version.h"
#include "aggregator/compilers/names.h"

struct error *keying_init(struct keying *keying, struct source_profile *profile,
                          struct flow_cache *flows, const struct compiler_options *options,
                          const bool *is_wanted)
{
    const struct function_table *functions = flows->table;
    *keying = (struct keying){profile, flows, .compiler = options->reader};
    bool for_llvm = options->reader == COMPILER_LLVM;
    profile->has_probes = for_llvm && !options->ignores_probes && probes_are_present(functions);
    profile->has_flow_sensitive_discriminators =
        for_llvm && symbols_address_of(&functions->symbols, "__llvm_fs_discriminator__").v;
    if (profile->has_probes)
        return probe_table_init(&keying->probes, functions, is_wanted);
    return debug_info_open(functions->image, options->debug_directories, &keying->lines);
}

void keying_deinit(struct keying *keying)
{
    debug_info_close(keying->lines);
    probe_table_deinit(&keying->probes);
    u64_map_clear(&keying->names);
}

const char *keying_name(struct keying *keying, const char *name)
{
    struct u64_slot *slot = u64_map_insert(&keying->names, (uintptr_t)name);
    if (!slot->pointer) {
        size_t length = keying->compiler == COMPILER_GCC
                            ? name_length_for_gcc(name, keying->profile->gcc_version)
                            : name_length_for_llvm(name);
        slot->pointer = (char *)source_profile_name(keying->profile, name, length);
    }
    return slot->pointer;
}

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

const char *keying_scope_name(struct keying *keying, const struct scope *scope)
{
    if (keying->compiler != COMPILER_GCC || scope->caller || is_mangled(scope->name))
        return keying_name(keying, scope->name);
    // GCC's DWARF has no linkage names for functions that are local to a unit, so overloads would
    // share a name. Its reader tries the symbol's first.
    link_addr entry = ((const struct source_function *)scope)->parts.items[0].start;
    const struct function *function = function_table_find(keying->flows->table, entry);
    if (!function || !is_mangled(function->name))
        return keying_name(keying, scope->name);
    return source_profile_name(keying->profile, function->name,
                               symbol_length_for_gcc(function->name, keying->profile->gcc_version));
}

// clang packs a base, a duplication factor and a copy's number into one, low bits first.
static uint32_t take_component(uint32_t *packed)
{
    uint32_t bits = *packed;
    unsigned width = bits & 1 ? 1 : bits & 0x40 ? 14 : 7;
    *packed >>= width;
    return width == 1 ? 0 : (bits >> 1 & 0x1f) | (width == 14 ? bits >> 2 & 0xfe0 : 0);
}

static bool names_a_probe(uint32_t discriminator)
{
    return (discriminator & 7) == 7 && discriminator > 7;
}

static uint32_t base_discriminator(uint32_t packed)
{
    if (!names_a_probe(packed))
        return take_component(&packed);
    return packed >> 28 & 1 ? packed >> 16 & 7 : packed >> 3 & 0xffff;
}

source_key keying_key(const struct keying *keying, struct source_place place)
{
    uint32_t discriminator = place.position.discriminator;
    if (keying->profile->has_probes)
        return source_key_of(place.position.line, discriminator);
    if (keying->compiler == COMPILER_LLVM && !keying->profile->has_flow_sensitive_discriminators)
        discriminator = base_discriminator(discriminator);
    return source_key_of((place.position.line - place.scope->first_line) & 0xffff, discriminator);
}

source_key keying_inlined_key(const struct keying *keying, const struct scope *scope)
{
    struct source_place call = scope_call_place(scope);
    if (keying->compiler == COMPILER_GCC)
        call.position.discriminator = gcc_call_discriminator(
            scope->gcc_version, keying->profile->gcc_version, call.position.discriminator);
    return keying_key(keying, call);
}

uint32_t keying_copies(const struct keying *keying, struct source_place place)
{
    uint32_t packed = place.position.discriminator;
    if (keying->compiler == COMPILER_GCC || keying->profile->has_flow_sensitive_discriminators ||
        names_a_probe(packed))
        return 1;
    take_component(&packed);
    return take_component(&packed) ?: 1;
}

struct source_place keying_call_place(struct keying *keying, link_addr address)
{
    if (keying->lines)
        return debug_info_place(keying->lines, address);
    const struct probe *probe = probe_table_call_at(&keying->probes, address);
    return probe ? probe->place : (struct source_place){0};
}

// By its probes, since the symbol may be an alias.
static const char *probed_name(const struct probe_table *table, const struct function *function)
{
    const struct probe *first = probe_table_first_in(table, function);
    if (!first)
        return function->origin == FUNCTION_FROM_SYMBOL ? function->name : NULL;
    const struct scope *scope = first->place.scope;
    while (scope->caller)
        scope = scope->caller;
    return scope->name;
}

static bool is_later_part(const struct keying *keying, const char *symbol)
{
    const char *ending = strrchr(symbol, '.') ?: "";
    return strstr(symbol, ".cold") || strstr(symbol, ".__part.") || strcmp(ending, ".eh") == 0 ||
           (keying->compiler == COMPILER_GCC && strstr(symbol, ".part."));
}

const char *keying_callee(struct keying *keying, const struct function *function)
{
    if (is_later_part(keying, function->name))
        return NULL;
    const char *probed = keying->lines ? NULL : probed_name(&keying->probes, function);
    const struct source_function *source =
        keying->lines ? debug_info_function(keying->lines, function->start) : NULL;
    for (size_t i = 0; source && i < source->parts.count; i++) {
        if (source->parts.items[i].start.v == function->start.v)
            return keying_scope_name(keying, &source->scope);
    }
    return probed && *probed ? keying_name(keying, probed) : NULL;
}
