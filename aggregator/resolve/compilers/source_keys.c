#include "aggregator/resolve/compilers/source_keys.h"

#include "aggregator/resolve/compilers/gcc_version.h"
#include "aggregator/resolve/compilers/names.h"

struct error *source_keys_init(struct source_keys *source_keys, struct source_profile *profile,
                               struct flow_cache *flows, const struct compiler_options *options,
                               const bool *is_wanted)
{
    const struct function_table *functions = flows->table;
    *source_keys = (struct source_keys){profile, flows, .compiler = options->reader};
    bool for_llvm = options->reader == COMPILER_LLVM;
    profile->has_probes = for_llvm && !options->ignores_probes && probes_are_present(functions);
    profile->has_flow_sensitive_discriminators =
        for_llvm && symbols_address_of(&functions->symbols, "__llvm_fs_discriminator__").v;
    if (profile->has_probes)
        return probe_table_init(&source_keys->probes, functions, is_wanted);
    return debug_info_open(functions->image, options->debug_directories, &source_keys->lines);
}

void source_keys_deinit(struct source_keys *source_keys)
{
    debug_info_close(source_keys->lines);
    probe_table_deinit(&source_keys->probes);
    u64_map_clear(&source_keys->names);
}

const char *source_keys_name(struct source_keys *source_keys, const char *name)
{
    struct u64_slot *slot = u64_map_insert(&source_keys->names, (uintptr_t)name);
    if (!slot->pointer) {
        size_t length = source_keys->compiler == COMPILER_GCC
                            ? name_length_for_gcc(name, source_keys->profile->gcc_version)
                            : name_length_for_llvm(name);
        slot->pointer = (char *)source_profile_name(source_keys->profile, name, length);
    }
    return slot->pointer;
}

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

const char *source_keys_scope_name(struct source_keys *source_keys, const struct scope *scope)
{
    if (source_keys->compiler != COMPILER_GCC || scope->caller || is_mangled(scope->name))
        return source_keys_name(source_keys, scope->name);
    // GCC's DWARF has no linkage names for functions that are local to a unit, so overloads would
    // share a name. Its reader tries the symbol's first.
    link_addr entry = ((const struct source_function *)scope)->parts.items[0].start;
    const struct function *function = function_table_find(source_keys->flows->table, entry);
    if (!function || !is_mangled(function->name))
        return source_keys_name(source_keys, scope->name);
    return source_profile_name(
        source_keys->profile, function->name,
        symbol_length_for_gcc(function->name, source_keys->profile->gcc_version));
}

// clang packs a base, a duplication factor and a copy ID into a discriminator, low bits first.
static uint32_t take_component(uint32_t *packed)
{
    uint32_t bits = *packed;
    if (bits & 1) {
        *packed >>= 1;
        return 0;
    }
    bool is_long = bits & 0x40;
    *packed >>= is_long ? 14 : 7;
    return (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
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

source_key source_keys_position(const struct source_keys *source_keys, struct source_place place)
{
    uint32_t discriminator = place.position.discriminator;
    if (source_keys->profile->has_probes)
        return source_key_of(place.position.line, discriminator);
    if (source_keys->compiler == COMPILER_LLVM &&
        !source_keys->profile->has_flow_sensitive_discriminators)
        discriminator = base_discriminator(discriminator);
    return source_key_of((place.position.line - place.scope->first_line) & 0xffff, discriminator);
}

source_key source_keys_inlined_position(const struct source_keys *source_keys,
                                        const struct scope *scope)
{
    struct source_place call = scope_call_place(scope);
    if (source_keys->compiler == COMPILER_GCC)
        call.position.discriminator = gcc_call_discriminator(
            scope->gcc_version, source_keys->profile->gcc_version, call.position.discriminator);
    return source_keys_position(source_keys, call);
}

uint32_t source_keys_copies(const struct source_keys *source_keys, struct source_place place)
{
    uint32_t packed = place.position.discriminator;
    if (source_keys->compiler == COMPILER_GCC ||
        source_keys->profile->has_flow_sensitive_discriminators || names_a_probe(packed))
        return 1;
    take_component(&packed);
    return take_component(&packed) ?: 1;
}

struct source_place source_keys_call_place(struct source_keys *source_keys, link_addr address)
{
    if (source_keys->lines)
        return debug_info_place(source_keys->lines, address);
    const struct probe *probe = probe_table_call_at(&source_keys->probes, address);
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

static bool is_later_part(const struct source_keys *source_keys, const char *symbol)
{
    const char *ending = strrchr(symbol, '.') ?: "";
    return strstr(symbol, ".cold") || strstr(symbol, ".__part.") || strcmp(ending, ".eh") == 0 ||
           (source_keys->compiler == COMPILER_GCC && strstr(symbol, ".part."));
}

const char *source_keys_callee(struct source_keys *source_keys, const struct function *function)
{
    if (is_later_part(source_keys, function->name))
        return NULL;
    if (!source_keys->lines) {
        const char *probed = probed_name(&source_keys->probes, function);
        return probed && *probed ? source_keys_name(source_keys, probed) : NULL;
    }
    const struct source_function *source = debug_info_function(source_keys->lines, function->start);
    for (size_t i = 0; source && i < source->parts.count; i++) {
        if (source->parts.items[i].start.v == function->start.v)
            return source_keys_scope_name(source_keys, &source->scope);
    }
    return NULL;
}
