#include "aggregator/formats/llvm_binary.h"

#include "aggregator/formats/llvm.h"
#include "aggregator/resolve/compilers/count_summary.h"
#include "aggregator/resolve/compilers/idle_functions.h"

#include <md5.h>

#define MAGIC UINT64_C(0x5350524f46343204)

enum {
    VERSION = 103,
    SECTION_COUNT = 7,
};

enum section_type {
    SECTION_NONE = 0,
    SECTION_SUMMARY = 1,
    SECTION_NAMES = 2,
    SECTION_SYMBOL_LIST = 3,
    SECTION_OFFSETS = 4,
    SECTION_METADATA = 5,
    SECTION_CONTEXTS = 6,
    SECTION_PROFILES = 32,
};

// Each type of section has its own flags, in the upper half of its header's word.
enum section_flag {
    SUMMARY_HAS_CONTEXTS = 1 << 1,
    SUMMARY_IS_FLOW_SENSITIVE = 1 << 2,
    SUMMARY_IS_PREINLINED = 1 << 4,
    NAMES_ARE_FIXED_LENGTH_MD5 = 1 << 0 | 1 << 1,
    NAMES_HAVE_UNIQUE_SUFFIXES = 1 << 2,
    OFFSETS_ARE_ORDERED = 1 << 0,
    METADATA_HAS_CHECKSUMS = 1 << 0,
    METADATA_HAS_ATTRIBUTES = 1 << 1,
};

struct section {
    enum section_type type;
    uint32_t flags;
    VECTOR(uint8_t) bytes;
};

struct writer {
    const struct source_profile *profile;
    record_list records;    // the outermost
    struct u64_map indexes; // of names, by their address
};

static void put_number(struct section *section, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        vector_push(&section->bytes, (uint8_t)(number | 0x80));
    vector_push(&section->bytes, (uint8_t)number);
}

static void put_bytes(struct section *section, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        vector_push(&section->bytes, ((const uint8_t *)bytes)[i]);
}

static void put_name(const struct writer *writer, struct section *section, const char *name)
{
    put_number(section, u64_map_find(&writer->indexes, (uintptr_t)name)->count);
}

static void put_key(struct section *section, source_key key)
{
    put_number(section, source_key_offset(key));
    put_number(section, (uint32_t)key);
}

// With contexts, a function goes by the index of its context, and else by that of its name.
static void put_identity(const struct writer *writer, struct section *section, size_t index)
{
    if (writer->profile->has_contexts)
        put_number(section, index);
    else
        put_name(writer, section, writer->records.items[index]->name);
}

static void put_summary(const struct writer *writer, struct section *section)
{
    const struct source_profile *profile = writer->profile;
    section->flags = (profile->has_contexts ? SUMMARY_HAS_CONTEXTS : 0) |
                     (profile->has_flow_sensitive_discriminators ? SUMMARY_IS_FLOW_SENSITIVE : 0) |
                     (profile->is_preinlined ? SUMMARY_IS_PREINLINED : 0);
    struct count_summary summary = count_summary_of(profile, &writer->records);
    put_number(section, summary.total);
    put_number(section, summary.largest);
    put_number(section, summary.largest_head);
    put_number(section, summary.lines);
    put_number(section, summary.functions);
    put_number(section, CUTOFF_COUNT);
    for (size_t i = 0; i < CUTOFF_COUNT; i++) {
        put_number(section, summary.cutoffs[i].millionths);
        put_number(section, summary.cutoffs[i].smallest);
        put_number(section, summary.cutoffs[i].lines);
    }
}

static void put_hash(struct section *section, const char *name)
{
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)name, strlen(name));
    MD5Final(digest, &context);
    put_bytes(section, digest, sizeof(uint64_t));
}

static void put_names(struct writer *writer, struct section *section, bool hashes)
{
    AUTO_VECTOR name_list names = source_profile_sorted_names(writer->profile);
    section->flags = hashes ? NAMES_ARE_FIXED_LENGTH_MD5 : 0;
    put_number(section, names.count);
    vector_each (name, &names) {
        u64_map_insert(&writer->indexes, (uintptr_t)*name)->count = (uint64_t)(name - names.items);
        section->flags |= strstr(*name, ".__uniq.") ? NAMES_HAVE_UNIQUE_SUFFIXES : 0;
        if (hashes)
            put_hash(section, *name);
        else
            put_bytes(section, *name, strlen(*name) + 1);
    }
}

static size_t count_inlined(const struct writer *writer, const struct record *record)
{
    size_t count = 0;
    vector_each (callee, &record->callees)
        count += source_profile_nests(writer->profile, *callee);
    return count;
}

// NOLINTBEGIN(misc-no-recursion): the depths of scopes and of contexts are limited

// A frame is a name, and the position at which it calls the next.
static void put_frames(const struct writer *writer, struct section *section,
                       const struct record *record, source_key call, size_t inner_frames)
{
    if (record->caller == &writer->profile->root)
        put_number(section, inner_frames + 1);
    else
        put_frames(writer, section, record->caller, record->site, inner_frames + 1);
    put_name(writer, section, record->name);
    put_key(section, call);
}

static void put_body(const struct writer *writer, struct section *section,
                     const struct record *record)
{
    put_number(section, record->total);
    put_number(section, record->lines.count);
    vector_each (line, &record->lines) {
        put_key(section, line->key);
        put_number(section, line->count);
        put_number(section, line->targets.count);
        vector_each (target, &line->targets) {
            put_name(writer, section, target->name);
            put_number(section, target->count);
        }
    }
    put_number(section, count_inlined(writer, record));
    vector_each (callee, &record->callees) {
        if (!source_profile_nests(writer->profile, *callee))
            continue;
        put_key(section, (*callee)->site);
        put_name(writer, section, (*callee)->name);
        put_body(writer, section, *callee);
    }
}

static void put_metadata(const struct writer *writer, struct section *section,
                         const struct record *record)
{
    if (section->flags & METADATA_HAS_CHECKSUMS)
        put_number(section, record->checksum);
    if (section->flags & METADATA_HAS_ATTRIBUTES)
        put_number(section, llvm_attributes(record));
    if (!writer->profile->has_contexts)
        put_number(section, count_inlined(writer, record));
    vector_each (callee, &record->callees) {
        if (!source_profile_nests(writer->profile, *callee))
            continue;
        put_key(section, (*callee)->site);
        put_name(writer, section, (*callee)->name);
        put_metadata(writer, section, *callee);
    }
}

// clang loads the contexts below one of its functions by reading on from it, so each context must
// be followed by its callees.
static void list_depth_first(const struct record *caller, record_list *records)
{
    vector_each (callee, &caller->callees) {
        if ((*callee)->is_written)
            vector_push(records, *callee);
        list_depth_first(*callee, records);
    }
}

// NOLINTEND(misc-no-recursion)

static void put_contexts(const struct writer *writer, struct section *section)
{
    size_t count = writer->profile->has_contexts ? writer->records.count : 0;
    put_number(section, count);
    for (size_t i = 0; i < count; i++)
        put_frames(writer, section, writer->records.items[i], 0, 0);
}

static void put_functions(const struct writer *writer, struct section *offsets,
                          struct section *profiles, struct section *metadata)
{
    const struct source_profile *profile = writer->profile;
    offsets->flags = profile->has_contexts ? OFFSETS_ARE_ORDERED : 0;
    metadata->flags =
        (profile->has_probes ? METADATA_HAS_CHECKSUMS : 0) |
        (profile->has_contexts || profile->is_preinlined ? METADATA_HAS_ATTRIBUTES : 0);
    put_number(offsets, writer->records.count);
    for (size_t i = 0; i < writer->records.count; i++) {
        const struct record *record = writer->records.items[i];
        put_identity(writer, offsets, i);
        put_number(offsets, profiles->bytes.count);
        put_number(profiles, record->head);
        put_identity(writer, profiles, i);
        put_body(writer, profiles, record);
        if (metadata->flags) {
            put_identity(writer, metadata, i);
            put_metadata(writer, metadata, record);
        }
    }
}

static void write_sections(FILE *out, struct section *sections)
{
    struct section head = {0};
    put_number(&head, MAGIC);
    put_number(&head, VERSION);
    put_bytes(&head, &(uint64_t){SECTION_COUNT}, sizeof(uint64_t));
    uint64_t offset = head.bytes.count + sizeof(uint64_t[SECTION_COUNT][4]);
    for (const struct section *section = sections; section < sections + SECTION_COUNT; section++) {
        uint64_t row[4] = {section->type, (uint64_t)section->flags << 32, offset,
                           section->bytes.count};
        put_bytes(&head, row, sizeof row);
        offset += section->bytes.count;
    }
    fwrite(head.bytes.items, 1, head.bytes.count, out);
    vector_free(&head.bytes);
    for (struct section *section = sections; section < sections + SECTION_COUNT; section++) {
        if (section->bytes.count)
            fwrite(section->bytes.items, 1, section->bytes.count, out);
        vector_free(&section->bytes);
    }
}

static void llvm_binary_write(FILE *out, const struct source_profile *profile,
                              const struct compiler_options *options)
{
    struct writer writer = {.profile = profile};
    if (profile->has_contexts)
        list_depth_first(&profile->root, &writer.records);
    else
        writer.records = source_profile_outermost(profile);
    // In the order in which LLVM must read them.
    enum {
        SUMMARY,
        NAMES,
        CONTEXTS,
        OFFSETS,
        PROFILES,
        SYMBOL_LIST,
        METADATA
    };
    struct section sections[SECTION_COUNT] = {
        [SUMMARY].type = SECTION_SUMMARY,   [NAMES].type = SECTION_NAMES,
        [CONTEXTS].type = SECTION_CONTEXTS, [OFFSETS].type = SECTION_OFFSETS,
        [PROFILES].type = SECTION_PROFILES, [SYMBOL_LIST].type = SECTION_SYMBOL_LIST,
        [METADATA].type = SECTION_METADATA,
    };
    put_summary(&writer, &sections[SUMMARY]);
    put_names(&writer, &sections[NAMES], options->hashes_names);
    put_contexts(&writer, &sections[CONTEXTS]);
    put_functions(&writer, &sections[OFFSETS], &sections[PROFILES], &sections[METADATA]);
    vector_each (name, &profile->idle_functions)
        put_bytes(&sections[SYMBOL_LIST], *name, strlen(*name) + 1);
    write_sections(out, sections);
    vector_free(&writer.records);
    u64_map_clear(&writer.indexes);
}

static struct error *write_llvm_binary(FILE *out, const struct format_input *input)
{
    struct source_profile *profile = &input->resolved->source;
    // A thin profile has missed code that is hot.
    struct convergence convergence = input->result->convergence;
    if (!input->options.omits_symbol_list && !convergence.is_blind &&
        convergence_shortfall(convergence) <= 1)
        idle_functions_list(&input->resolved->linked, &profile->idle_functions);
    llvm_binary_write(out, profile, &input->options);
    return NULL;
}

const struct format LLVM_BINARY_FORMAT = {
    .name = "extbinary",
    .extension = ".extbin",
    .outlives_build = true,
    .compiler = COMPILER_LLVM,
    .has_contexts = true,
    .write = write_llvm_binary,
    .advise = llvm_advise,
};
