// Counts by function and source position: what the profiles for compilers hold.
#pragma once

#include "base/u64_map.h"
#include "base/vector.h"

// A line's distance from its function's first, or a probe's index; then the discriminator.
typedef uint64_t source_key;

static inline source_key source_key_of(uint32_t offset, uint32_t discriminator)
{
    return (uint64_t)offset << 32 | discriminator;
}

static inline uint32_t source_key_offset(source_key key)
{
    return (uint32_t)(key >> 32);
}

struct call_target {
    const char *name;
    uint64_t count;
};

struct source_line {
    source_key key;
    uint64_t count;
    VECTOR(struct call_target) targets;
};

// One function below one chain of callers. In a flat profile those are the callers that it was
// inlined into, and its total is part of theirs. With contexts they are all callers, and each
// record stands alone.
struct record {
    struct record *caller; // NULL for the root, which stands for no function
    source_key site;       // in the caller
    const char *name;
    uint64_t total, head, checksum;
    unsigned gcc_version; // as in its scope
    bool is_written;      // false if it exists only as the caller of other records
    uint32_t size;        // in bytes, less what it inlined; known only with contexts
    bool was_inlined, should_be_inlined;
    bool is_also_own;                 // its counts are in its function's outermost record too
    VECTOR(struct source_line) lines; // by key
    VECTOR(struct record *) callees;  // by site and name
};

typedef VECTOR(struct record *) record_list;
typedef VECTOR(const char *) name_list;

// All zeros is an empty one.
struct source_profile {
    struct record root;
    record_list records;  // all others, each after its caller
    struct u64_map names; // by hash
    bool has_contexts, has_probes, has_flow_sensitive_discriminators;
    bool is_preinlined;         // so that `should_be_inlined` decides for clang
    unsigned gcc_version;       // that will read it; 0 if it is for LLVM
    double observed_share;      // observations per count, on average
    string_list idle_functions; // see idle_functions.h; only where the format asks for them
    string_list notes;          // for the user
};

// The profile's one copy of that text. All names in records are such copies.
const char *source_profile_name(struct source_profile *profile, const char *text, size_t length);
// All those copies, in byte order.
name_list source_profile_sorted_names(const struct source_profile *profile);
// These find the item or add it. A line pointer is valid until the record gets another line.
struct record *source_profile_callee(struct source_profile *profile, struct record *caller,
                                     source_key site, const char *name);
struct source_line *record_line(struct record *record, source_key key);
void source_line_add_target(struct source_line *line, const char *name, uint64_t count);
void source_line_add_targets(struct source_line *line, const struct source_line *from);
void record_clear_lines(struct record *record);

// Adds the counts of `from` itself, without those of its callees.
void record_add(struct record *record, const struct record *from);
// The same with the callees, unless the profile has contexts.
void source_profile_add_with_inlined(struct source_profile *profile, struct record *sum,
                                     const struct record *from);
// Takes it from among its caller's callees.
void record_detach(struct record *record);
// Makes it a callee and returns it, unless there is one of that site and name, which is returned.
struct record *record_adopt_callee(struct record *caller, struct record *callee);
// Divides all counts alike, until none of a line or an entry is above `most`. None becomes 0.
void source_profile_limit(struct source_profile *profile, uint64_t most);
// The records that the file lists at its top level, by falling total.
record_list source_profile_outermost(const struct source_profile *profile);
// Whether the file has that record within its caller's.
static inline bool source_profile_nests(const struct source_profile *profile,
                                        const struct record *callee)
{
    return !profile->has_contexts && callee->is_written;
}
// llvm-profgen's measure: the lowest mean observed count of a line, among the densest functions
// that together hold 99% of the counts.
double source_profile_density(const struct source_profile *profile);
void source_profile_clear(struct source_profile *profile);
