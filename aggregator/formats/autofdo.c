#include "aggregator/formats/autofdo.h"

#include "aggregator/resolve/compilers/count_summary.h"
#include "aggregator/resolve/compilers/gcc_version.h"
#include "base/text.h"

#include <sys/param.h>

#define MAGIC 0x67636461U
#define TAG_SUMMARY 0xa8000000U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U
#define UNKNOWN_FILE 0xffffffffU

enum {
    HISTOGRAM_OF_CALL_TARGETS = 7,
};

struct writer {
    FILE *out;
    unsigned version;
    struct u64_map indexes; // of names, by their address
};

static void put_u32(const struct writer *writer, size_t value)
{
    fwrite(&(uint32_t){(uint32_t)value}, sizeof(uint32_t), 1, writer->out);
}

static void put_u64(const struct writer *writer, uint64_t value)
{
    fwrite(&value, sizeof value, 1, writer->out);
}

// GCC does not look at a section's length.
static void put_section(const struct writer *writer, uint32_t tag)
{
    put_u32(writer, tag);
    put_u32(writer, 0);
}

// Version 1 gives the length in 32-bit words, and pads the string to match.
static void put_string(const struct writer *writer, const char *text)
{
    size_t size = strlen(text) + 1, unit = writer->version == 1 ? sizeof(uint32_t) : 1;
    put_u32(writer, howmany(size, unit));
    fwrite(text, size, 1, writer->out);
    fwrite(&(uint32_t){0}, roundup(size, unit) - size, 1, writer->out);
}

static void put_position(const struct writer *writer, source_key key)
{
    put_u32(writer, source_key_offset(key) << 16 | (uint16_t)key);
}

// GCC derives its threshold between hot and cold from this summary.
static void put_summary(const struct writer *writer, const struct source_profile *profile,
                        const record_list *records)
{
    struct count_summary summary = count_summary_of(profile, records);
    put_u32(writer, TAG_SUMMARY);
    put_u64(writer, summary.total);
    put_u64(writer, summary.largest);
    put_u64(writer, summary.largest_head);
    put_u64(writer, summary.lines);
    put_u64(writer, summary.functions);
    put_u64(writer, CUTOFF_COUNT);
    for (size_t i = 0; i < CUTOFF_COUNT; i++) {
        put_u32(writer, summary.cutoffs[i].millionths);
        put_u64(writer, summary.cutoffs[i].smallest);
        put_u64(writer, summary.cutoffs[i].lines);
    }
}

static uint64_t index_of(const struct writer *writer, const char *name)
{
    return u64_map_find(&writer->indexes, (uintptr_t)name)->count;
}

static void put_names(struct writer *writer, const struct source_profile *profile)
{
    // GCC takes index 0 for no name.
    AUTO_VECTOR name_list names = source_profile_sorted_names(profile);
    vector_insert(&names, 0, "");
    put_section(writer, TAG_NAMES);
    // A source file that GCC knows by another name would lose its counts, so we name none.
    if (writer->version >= 3)
        put_u32(writer, 0);
    put_u32(writer, names.count);
    vector_each (name, &names) {
        u64_map_insert(&writer->indexes, (uintptr_t)*name)->count = (uint64_t)(name - names.items);
        put_string(writer, *name);
        if (writer->version >= 3)
            put_u32(writer, UNKNOWN_FILE);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth of scopes is limited
static void put_instance(const struct writer *writer, const struct record *record)
{
    put_u32(writer, index_of(writer, record->name));
    put_u32(writer, record->lines.count);
    put_u32(writer, record->callees.count);
    vector_each (line, &record->lines) {
        put_position(writer, line->key);
        put_u32(writer, line->targets.count);
        put_u64(writer, line->count);
        vector_each (target, &line->targets) {
            put_u32(writer, HISTOGRAM_OF_CALL_TARGETS);
            put_u64(writer, index_of(writer, target->name));
            put_u64(writer, target->count);
        }
    }
    vector_each (callee, &record->callees) {
        put_position(writer, (*callee)->site);
        put_instance(writer, *callee);
    }
}

static struct error *write_autofdo(FILE *out, const struct format_input *input)
{
    const struct source_profile *profile = &input->resolved->source;
    struct writer writer = {out, .version = gcc_format_version(profile->gcc_version)};
    AUTO_VECTOR record_list records = source_profile_outermost(profile);
    put_u32(&writer, MAGIC);
    put_u32(&writer, writer.version);
    put_u32(&writer, 0);
    if (writer.version >= 3)
        put_summary(&writer, profile, &records);
    put_names(&writer, profile);
    put_section(&writer, TAG_FUNCTIONS);
    put_u32(&writer, records.count);
    vector_each (record, &records) {
        put_u64(&writer, (*record)->head);
        if (writer.version >= 3)
            put_u64(&writer, 0); // when it first ran, which we do not know
        put_instance(&writer, *record);
    }
    put_section(&writer, TAG_MODULES);
    put_u32(&writer, 0);
    u64_map_clear(&writer.indexes);
    return NULL;
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    if (next_step_declines_go(step, result))
        return;
    AUTO_FREE char *word = text_shell_word(path);
    if (result->language == LANGUAGE_RUST) {
        next_step_note(step, "%s is a Rust program, whose compiler reads --format llvm",
                       result->name);
        return;
    }
    next_step_note(step,
                   "GCC gains most if the build that was recorded had " AUTOFDO_RECORDING_FLAGS);
    next_step_rebuild(step, result, xasprintf("gcc -fauto-profile=%s " AUTOFDO_FLAGS, word));
}

const struct format AUTOFDO_FORMAT = {
    .name = "gcc",
    .extension = ".afdo",
    .outlives_build = true,
    .compiler = COMPILER_GCC,
    .write = write_autofdo,
    .advise = advise,
};
