#include "aggregator/formats/raw.h"

#include "base/cursor.h"
#include "base/file.h"

#include <zlib.h>

enum {
    VERSION = 3,
    FIRST_WITH_CONTEXTS = 2,
    FIRST_WITH_WEIGHTS = 3,
    COUNTER_LIMIT = 4096,
};

// Offsets are stored as zigzag-encoded differences, so that small ones of either sign are short.
static void put_difference(byte_buffer *out, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    put_number(out, difference << 1 ^ -(difference >> 63));
}

static uint64_t get_difference(struct cursor *in, uint64_t base)
{
    uint64_t folded = cursor_uleb(in);
    return base + (folded >> 1 ^ -(folded & 1));
}

static void put_traces(byte_buffer *out, const struct trace_table *table, bool with_observed)
{
    AUTO_FREE struct trace *traces = trace_table_sorted(table);
    put_number(out, table->count);
    for (size_t i = 0; i < table->count; i++) {
        const struct trace_key *key = &traces[i].key;
        put_difference(out, key->from.v, i ? traces[i - 1].key.from.v : 0);
        put_difference(out, key->to.v, key->from.v);
        put_difference(out, key->end.v, key->to.v);
        put_number(out, traces[i].count);
        put_number(out, traces[i].mispredicts);
        if (with_observed) {
            put_number(out, traces[i].count - traces[i].observed);
            put_number(out, traces[i].seen_in != SEVERAL_STACKS);
        }
    }
}

static void put_plain_samples(byte_buffer *out, const struct trace_table *table)
{
    AUTO_FREE struct trace *samples = trace_table_sorted(table);
    put_number(out, table->count);
    for (size_t i = 0; i < table->count; i++) {
        put_difference(out, samples[i].key.from.v, i ? samples[i - 1].key.from.v : 0);
        put_number(out, samples[i].count);
        put_number(out, samples[i].count - samples[i].observed);
    }
}

static void put_contexts(byte_buffer *out, const struct context_tree *unsorted)
{
    AUTO(context_tree_clear) struct context_tree tree = context_tree_sorted(unsorted);
    put_number(out, tree.offered);
    put_number(out, tree.contexts.count);
    vector_each (context, &tree.contexts) {
        put_number(out, context->caller);
        put_number(out, context->return_address.v);
    }
    put_traces(out, &tree.ranges, false);
    put_traces(out, &tree.calls, false);
}

static void put_binary(byte_buffer *out, const struct binary *binary)
{
    const struct binary_id *id = &binary->id;
    put_string(out, id->build_id);
    struct packed_binary_id packed = binary_id_pack(id);
    for (size_t i = 0; i < COUNT_OF(packed.numbers); i++)
        put_number(out, packed.numbers[i]);
    put_number(out, binary->paths.count);
    vector_each (path, &binary->paths)
        put_string(out, *path);
    put_number(out, binary->samples);
    put_traces(out, &binary->traces, true);
    put_plain_samples(out, &binary->plain_samples);
    put_contexts(out, &binary->contexts);
    put_number(out, binary->worth.executions);
    put_number(out, binary->worth.nanoseconds);
    put_plain_samples(out, &binary->control_samples);
    put_number(out, binary->presummed);
    put_number(out, binary->traces.stacks);
}

void raw_encode(byte_buffer *out, const struct profile *profile)
{
    put_bytes(out, RAW_MAGIC, strlen(RAW_MAGIC));
    uint32_t version = VERSION;
    put_bytes(out, &version, sizeof version);
    put_number(out, profile->counters.count);
    vector_each (counter, &profile->counters) {
        put_string(out, counter->name);
        put_number(out, counter->value);
    }
    put_number(out, profile->binaries.count);
    vector_each (binary, &profile->binaries)
        put_binary(out, *binary);
    uint32_t checksum = (uint32_t)crc32_z(0, out->items, out->count);
    put_bytes(out, &checksum, sizeof checksum);
}

void raw_write(FILE *out, const struct profile *profile)
{
    AUTO_VECTOR byte_buffer bytes = {0};
    raw_encode(&bytes, profile);
    fwrite(bytes.items, 1, bytes.count, out);
}

static void require(struct cursor *in, bool condition)
{
    in->failed |= !condition;
}

static const char *get_word(struct cursor *in, const char *alphabet)
{
    const char *text = cursor_string(in);
    require(in, !text[strspn(text, alphabet)]);
    return text;
}

static void get_observed(struct cursor *in, struct trace *trace, bool is_stored)
{
    uint64_t added_by_weights = is_stored ? cursor_uleb(in) : 0;
    require(in, added_by_weights < trace->count && trace->count <= INT64_MAX);
    trace->observed = trace->count - added_by_weights;
}

static void get_traces(struct cursor *in, struct trace_table *table, uint64_t highest_from,
                       bool with_observed)
{
    struct trace_key key = {0};
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        key.from.v = get_difference(in, key.from.v);
        key.to.v = get_difference(in, key.from.v);
        key.end.v = get_difference(in, key.to.v);
        struct trace trace = {key, .count = cursor_uleb(in)};
        trace.mispredicts = cursor_uleb(in);
        get_observed(in, &trace, with_observed);
        trace.seen_in = stack_id_of_sum(trace.observed);
        if (with_observed)
            trace.seen_in = cursor_uleb(in) ? ONE_STORED_STACK : SEVERAL_STACKS;
        require(in, trace.mispredicts <= trace.count && key.from.v <= highest_from);
        if (!in->failed)
            trace_table_add_trace(table, trace);
    }
}

static void get_plain_samples(struct cursor *in, struct trace_table *table, bool with_observed)
{
    file_off offset = {0};
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
        offset.v = get_difference(in, offset.v);
        struct trace sample = {plain_sample_key(offset), .count = cursor_uleb(in)};
        get_observed(in, &sample, with_observed);
        if (!in->failed)
            trace_table_add_trace(table, sample);
    }
}

static void get_contexts(struct cursor *in, struct context_tree *tree)
{
    tree->offered += cursor_uleb(in);
    uint64_t count = cursor_uleb(in);
    for (uint64_t id = 1; id <= count && !in->failed; id++) {
        uint64_t caller = cursor_uleb(in);
        file_off return_address = {cursor_uleb(in)};
        require(in,
                caller < id && context_tree_enter(tree, (context_id)caller, return_address) == id);
    }
    get_traces(in, &tree->ranges, count, false);
    get_traces(in, &tree->calls, count, false);
}

static void get_binary(struct cursor *in, struct profile *profile, uint32_t version)
{
    char *build_id = (char *)get_word(in, "0123456789abcdef");
    struct packed_binary_id packed;
    for (size_t i = 0; i < COUNT_OF(packed.numbers); i++)
        packed.numbers[i] = cursor_uleb(in);
    struct binary_id id = binary_id_unpack(build_id, packed);
    struct binary *binary = NULL;
    for (uint64_t left = cursor_uleb(in); left && !in->failed; left--)
        binary = profile_binary(profile, &id, cursor_string(in));
    require(in, binary);
    if (!binary)
        return;
    bool has_weights = version >= FIRST_WITH_WEIGHTS;
    binary->samples += cursor_uleb(in);
    get_traces(in, &binary->traces, UINT64_MAX, has_weights);
    get_plain_samples(in, &binary->plain_samples, has_weights);
    if (version >= FIRST_WITH_CONTEXTS)
        get_contexts(in, &binary->contexts);
    if (!has_weights) {
        trace_table_each (trace, &binary->traces)
            binary->presummed = count_add(binary->presummed, trace->observed, 1);
        return;
    }
    binary->worth.executions = cursor_uleb(in);
    binary->worth.nanoseconds = cursor_uleb(in);
    get_plain_samples(in, &binary->control_samples, true);
    binary->presummed = count_add(binary->presummed, cursor_uleb(in), 1);
    binary->traces.stacks = count_add(binary->traces.stacks, cursor_uleb(in), 1);
}

// The early versions have no rates. Look-ahead's counters say how much running time its branches
// stand for, and the other sources are taken to have run at their defaults.
static struct worth estimate_worth(const struct profile *profile)
{
    const counter_set *counters = &profile->counters;
    uint64_t branches = counters_get(counters, COUNTER_BRANCHES_SEEN);
    uint64_t stacks = counters_get(counters, COUNTER_SAMPLES_SEEN);
    double running = 1000 * (double)counters_get(counters, COUNTER_RUNNING_TIME);
    struct worth worth = worth_at((struct rate){0}, stacks ? (branches + stacks - 1) / stacks : 0);
    if (running > 0)
        worth.executions = worth_at((struct rate){RATE_NANOSECONDS, running}, branches).executions;
    return worth;
}

struct error *raw_parse(const void *bytes, size_t size, struct profile *profile)
{
    struct cursor in = cursor_over(bytes, size);
    const void *magic = cursor_take(&in, 1, strlen(RAW_MAGIC));
    if (!magic || memcmp(magic, RAW_MAGIC, strlen(RAW_MAGIC)) != 0)
        return error_new("it is not a p2b profile");
    uint32_t version = cursor_u32(&in), checksum;
    if (version > VERSION)
        return error_new("it has format version %u and this p2b reads up to %d; use a newer p2b",
                         version, VERSION);
    if (in.failed || cursor_left(&in) < sizeof checksum)
        return error_new("it is cut short");
    in.end -= sizeof checksum;
    memcpy(&checksum, in.end, sizeof checksum);
    if (checksum != crc32_z(0, bytes, size - sizeof checksum))
        return error_new("it is damaged or cut short (wrong checksum)");

    AUTO(profile_clear) struct profile stored = {0};
    uint64_t counters = cursor_uleb(&in);
    require(&in, counters <= COUNTER_LIMIT);
    for (; counters && !in.failed; counters--) {
        const char *name = get_word(&in, "abcdefghijklmnopqrstuvwxyz0123456789_.");
        counters_add(&stored.counters, name, cursor_uleb(&in));
    }
    for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--)
        get_binary(&in, &stored, version);
    if (in.failed || cursor_left(&in))
        return error_new("it is malformed near byte %td", in.at - (const uint8_t *)bytes);
    if (version < FIRST_WITH_WEIGHTS)
        profile_set_worth(&stored, estimate_worth(&stored));
    profile_absorb(profile, &stored);
    return NULL;
}

struct error *raw_read(int fd, struct profile *profile)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size > RAW_SIZE_LIMIT)
        return error_new("it is larger than the limit of 4 GiB");
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    TRY(file_read_all(fd, RAW_SIZE_LIMIT, &bytes, &size));
    return raw_parse(bytes, size, profile);
}
