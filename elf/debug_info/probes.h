// The pseudo probes that clang's -fpseudo-probe-for-profiling leaves in a binary.
#pragma once

#include "elf/debug_info/scope.h"
#include "elf/functions.h"

enum {
    PROBE_OF_ENTRY = 1, // the index of a function's first block
};

struct probe {
    link_addr address;
    struct source_place place;
    bool is_call;
};

// One copy of a function's body, with the positions of all its probes.
struct probed_scope {
    struct scope scope;
    VECTOR(struct source_position) positions;
};

// All zeros is an empty table.
struct probe_table {
    VECTOR(struct probe) probes; // by address
    VECTOR(struct probed_scope *) scopes;
    struct u64_map descriptions; // by GUID
};

// Whether the binary, or the debug file that gave its symbols, has both sections.
bool probes_are_present(const struct function_table *functions);
// The table needs probe_table_deinit() even after a failure. Only functions for which `is_wanted`
// is true, by their index in `functions`, are sure to be in it; NULL wants all.
MUST_USE struct error *probe_table_init(struct probe_table *table,
                                        const struct function_table *functions,
                                        const bool *is_wanted);
void probe_table_deinit(struct probe_table *table);

// The index of the first probe at or above `address`.
static inline size_t probe_table_from(const struct probe_table *table, link_addr address)
{
    return vector_upper_bound(&table->probes, address.v, address.v - 1);
}

// NULL if the function has no probe.
const struct probe *probe_table_first_in(const struct probe_table *table,
                                         const struct function *function);
// NULL unless exactly one call's probe is there.
const struct probe *probe_table_call_at(const struct probe_table *table, link_addr address);

static inline const struct probed_scope *probe_scope(const struct probe *probe)
{
    return (const struct probed_scope *)probe->place.scope;
}
