#include "aggregator/formats/autofdo.h"

#define MAGIC 0x67636461U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U

enum {
    VERSION = 2,
    HISTOGRAM_OF_CALL_TARGETS = 7,
};

struct writer {
    FILE *out;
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
static void put_section(const struct writer *writer, uint32_t tag, size_t entries)
{
    put_u32(writer, tag);
    put_u32(writer, 0);
    put_u32(writer, entries);
}

static uint64_t index_of(const struct writer *writer, const char *name)
{
    return u64_map_find(&writer->indexes, (uintptr_t)name)->count;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void put_names(struct writer *writer, const struct source_profile *profile)
{
    // GCC takes index 0 for no name.
    AUTO_VECTOR VECTOR(const char *) names = {0};
    vector_push(&names, "");
    u64_map_each (slot, &profile->names)
        vector_push(&names, (const char *)slot->pointer);
    vector_sort(&names, compare_names);
    put_section(writer, TAG_NAMES, names.count);
    vector_each (name, &names) {
        u64_map_insert(&writer->indexes, (uintptr_t)*name)->count = (uint64_t)(name - names.items);
        put_u32(writer, strlen(*name) + 1);
        fwrite(*name, strlen(*name) + 1, 1, writer->out);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth of scopes is limited
static void put_instance(const struct writer *writer, const struct record *record)
{
    put_u32(writer, index_of(writer, record->name));
    put_u32(writer, record->lines.count);
    put_u32(writer, record->callees.count);
    vector_each (line, &record->lines) {
        put_u32(writer, source_key_offset(line->key) << 16);
        put_u32(writer, line->targets.count);
        put_u64(writer, line->count);
        vector_each (target, &line->targets) {
            put_u32(writer, HISTOGRAM_OF_CALL_TARGETS);
            put_u64(writer, index_of(writer, target->name));
            put_u64(writer, target->count);
        }
    }
    vector_each (callee, &record->callees) {
        put_u32(writer, source_key_offset((*callee)->site) << 16);
        put_instance(writer, *callee);
    }
}

void autofdo_write(FILE *out, const struct source_profile *profile)
{
    struct writer writer = {.out = out};
    put_u32(&writer, MAGIC);
    put_u32(&writer, VERSION);
    put_u32(&writer, 0);
    put_names(&writer, profile);
    AUTO_VECTOR record_list records = source_profile_outermost(profile);
    put_section(&writer, TAG_FUNCTIONS, records.count);
    vector_each (record, &records) {
        put_u64(&writer, (*record)->head);
        put_instance(&writer, *record);
    }
    put_section(&writer, TAG_MODULES, 0);
    u64_map_clear(&writer.indexes);
}
