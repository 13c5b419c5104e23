#include "aggregator/formats/pprof.h"

#include "aggregator/resolve/stacks/stacks.h"
#include "base/text.h"

#include <pprof.pb-c.h>
#include <zlib.h>

// protobuf-c takes repeated messages as arrays of pointers.
#define MESSAGE_LIST(type) VECTOR(type *)

struct writer {
    const struct function_table *table;
    struct debug_info *lines; // may be NULL
    VECTOR(void *) allocations;
    string_list strings;
    MESSAGE_LIST(Pprof__Mapping) mappings;
    MESSAGE_LIST(Pprof__Function) functions;
    MESSAGE_LIST(Pprof__Location) locations;
    MESSAGE_LIST(Pprof__Sample) samples;
    struct u64_map string_indexes, functions_by_name, locations_by_address;
};

static void writer_deinit(struct writer *writer)
{
    vector_each (allocation, &writer->allocations)
        free(*allocation);
    vector_free(&writer->allocations);
    string_list_free(&writer->strings);
    vector_free(&writer->mappings);
    vector_free(&writer->functions);
    vector_free(&writer->locations);
    vector_free(&writer->samples);
    u64_map_clear(&writer->string_indexes);
    u64_map_clear(&writer->functions_by_name);
    u64_map_clear(&writer->locations_by_address);
    debug_info_close(writer->lines);
}

// Zeroed memory that lives as long as the writer.
static void *allocate(struct writer *writer, size_t count, size_t size)
{
    void *memory = xcalloc(count ?: 1, size);
    vector_push(&writer->allocations, memory);
    return memory;
}

static int64_t index_of(struct writer *writer, const char *text)
{
    uint64_t *number = &u64_map_insert(&writer->string_indexes, hash_text(text))->count;
    if (!*number) {
        vector_push(&writer->strings, text_printable(text));
        *number = writer->strings.count;
    }
    return (int64_t)*number - 1;
}

// Addresses are link addresses, so each segment is mapped where it was linked.
static void add_mappings(struct writer *writer, const struct binary_result *result)
{
    vector_each (segment, &writer->table->image->segments) {
        if (!segment->executable)
            continue;
        Pprof__Mapping *mapping = allocate(writer, 1, sizeof *mapping);
        pprof__mapping__init(mapping);
        mapping->id = writer->mappings.count + 1;
        mapping->memory_start = segment->address.v;
        mapping->memory_limit = segment->address.v + segment->size;
        mapping->file_offset = segment->offset.v;
        mapping->filename = index_of(writer, result->path);
        mapping->build_id = index_of(writer, writer->table->image->build_id);
        mapping->has_functions = true;
        mapping->has_filenames = mapping->has_line_numbers = mapping->has_inline_frames =
            writer->lines != NULL;
        vector_push(&writer->mappings, mapping);
    }
}

// pprof demangles a name that equals the system's.
static Pprof__Function *function_named(struct writer *writer, const char *name, uint32_t first_line)
{
    int64_t index = index_of(writer, name);
    struct u64_slot *slot =
        u64_map_insert(&writer->functions_by_name, (uint64_t)index << 32 | first_line);
    if (slot->pointer)
        return slot->pointer;
    Pprof__Function *function = allocate(writer, 1, sizeof *function);
    pprof__function__init(function);
    function->id = writer->functions.count + 1;
    function->name = function->system_name = index;
    function->start_line = first_line;
    vector_push(&writer->functions, function);
    return slot->pointer = function;
}

static void add_line(struct writer *writer, Pprof__Location *location,
                     const Pprof__Function *function, uint32_t number)
{
    Pprof__Line *line = allocate(writer, 1, sizeof *line);
    pprof__line__init(line);
    line->function_id = function->id;
    line->line = number;
    location->line[location->n_line++] = line;
}

static void add_lines(struct writer *writer, Pprof__Location *location, link_addr address)
{
    struct source_place place =
        writer->lines ? debug_info_place(writer->lines, address) : (struct source_place){0};
    size_t depth = 0;
    for (const struct scope *scope = place.scope; scope; scope = scope->caller)
        depth++;
    location->line = (Pprof__Line **)allocate(writer, depth, sizeof *location->line);
    const struct function *symbol = function_table_find(writer->table, address);
    if (!place.scope && symbol) {
        AUTO_FREE char *name = function_shown_name(writer->table, symbol);
        add_line(writer, location, function_named(writer, name, 0), 0);
    }
    uint32_t line;
    const char *file = place.scope ? debug_info_line(writer->lines, address, &line) : NULL;
    for (; place.scope; place = scope_call_place(place.scope)) {
        // As Go's own profiler does, since its compiler knows no call of a wrapper.
        if (place.scope->is_wrapper)
            continue;
        Pprof__Function *function =
            function_named(writer, place.scope->name, place.scope->first_line);
        if (file && !function->filename)
            function->filename = index_of(writer, file);
        add_line(writer, location, function, place.position.line);
        file = NULL; // that of the innermost function alone
    }
}

static const Pprof__Location *location_at(struct writer *writer, link_addr address)
{
    struct u64_slot *slot = u64_map_insert(&writer->locations_by_address, address.v);
    if (slot->pointer)
        return slot->pointer;
    Pprof__Location *location = allocate(writer, 1, sizeof *location);
    pprof__location__init(location);
    location->id = writer->locations.count + 1;
    location->address = address.v;
    vector_each (mapping, &writer->mappings) {
        if (address.v >= (*mapping)->memory_start && address.v < (*mapping)->memory_limit)
            location->mapping_id = (*mapping)->id;
    }
    add_lines(writer, location, address);
    vector_push(&writer->locations, location);
    return slot->pointer = location;
}

// A count stands for `nanoseconds` of CPU time, unless that is 0.
static void add_sample(struct writer *writer, const struct stack *stack, uint64_t nanoseconds)
{
    Pprof__Sample *sample = allocate(writer, 1, sizeof *sample);
    pprof__sample__init(sample);
    sample->location_id = allocate(writer, stack->frames.count, sizeof *sample->location_id);
    vector_each (frame, &stack->frames) {
        const Pprof__Location *location = location_at(writer, *frame);
        if (location->n_line)
            sample->location_id[sample->n_location_id++] = location->id;
    }
    sample->value = allocate(writer, 2, sizeof *sample->value);
    sample->value[sample->n_value++] = (int64_t)stack->count;
    if (nanoseconds)
        sample->value[sample->n_value++] = (int64_t)count_add(0, stack->count, nanoseconds);
    if (stack->count && sample->n_location_id)
        vector_push(&writer->samples, sample);
}

static Pprof__ValueType value_type(struct writer *writer, const char *type, const char *unit)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = index_of(writer, type);
    message.unit = index_of(writer, unit);
    return message;
}

static void write_gzipped(FILE *out, const Pprof__Profile *profile)
{
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8
    };
    size_t size = pprof__profile__get_packed_size(profile);
    AUTO_FREE uint8_t *packed = xcalloc(size, 1);
    pprof__profile__pack(profile, packed);
    z_stream stream = {.next_in = packed, .avail_in = (uInt)size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    stream.avail_out = (uInt)deflateBound(&stream, size);
    AUTO_FREE uint8_t *gzipped = stream.next_out = xcalloc(stream.avail_out, 1);
    deflate(&stream, Z_FINISH);
    fwrite(gzipped, 1, stream.total_out, out);
    deflateEnd(&stream);
}

static void write_profile(FILE *out, struct writer *writer, uint64_t nanoseconds,
                          const char *comment)
{
    Pprof__ValueType count = value_type(writer, "samples", "count"),
                     time = value_type(writer, "cpu", "nanoseconds");
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    profile.sample_type = (Pprof__ValueType *[]){&count, &time};
    profile.n_sample_type = nanoseconds ? 2 : 1;
    profile.period_type = nanoseconds ? &time : &count;
    profile.period = nanoseconds ? (int64_t)nanoseconds : 1;
    profile.comment = &(int64_t){index_of(writer, comment)};
    profile.n_comment = 1;
    profile.sample = writer->samples.items;
    profile.n_sample = writer->samples.count;
    profile.mapping = writer->mappings.items;
    profile.n_mapping = writer->mappings.count;
    profile.location = writer->locations.items;
    profile.n_location = writer->locations.count;
    profile.function = writer->functions.items;
    profile.n_function = writer->functions.count;
    profile.string_table = writer->strings.items;
    profile.n_string_table = writer->strings.count;
    write_gzipped(out, &profile);
}

// Other programs' profiles are for viewing, and their symbols will do for that.
static struct error *open_lines(struct writer *writer, const struct format_input *input)
{
    if (writer->table->is_bolted || writer->table->symbol_source == SYMBOLS_KALLSYMS)
        return NULL;
    AUTO_ERROR struct error *error =
        debug_info_open(writer->table->image, input->options.debug_directories, &writer->lines);
    if (!error || input->result->language != LANGUAGE_GO)
        return NULL;
    return error_new("go build -pgo needs lines, and it has no readable DWARF; build it without "
                     "-ldflags=-s or -w");
}

static struct error *check_for_go(const struct writer *writer, const struct binary_result *result)
{
    size_t lacking = 0;
    vector_each (function, &writer->functions)
        lacking += !(*function)->start_line;
    if (result->language == LANGUAGE_GO && 2 * lacking > writer->functions.count)
        return error_new("go build -pgo needs the first lines of functions, which its DWARF lacks; "
                         "build it with Go 1.20 or later");
    return NULL;
}

static struct error *write_pprof(FILE *out, const struct format_input *input)
{
    struct linked_profile *linked = &input->resolved->linked;
    AUTO(writer_deinit) struct writer writer = {.table = &linked->functions};
    TRY(open_lines(&writer, input));
    index_of(&writer, "");
    add_mappings(&writer, input->result);
    AUTO(stack_list_free) stack_list stacks = {0};
    const struct binary *binary = input->result->binary;
    bool has_chains = !input->options.ignores_contexts && !binary_lack_of_contexts(binary);
    stacks_of(linked, has_chains ? &binary->contexts : NULL, writer.lines, input->result->language,
              &stacks);
    uint64_t nanoseconds = linked->samples.count ? binary->worth.nanoseconds : 0;
    vector_each (stack, &stacks)
        add_sample(&writer, stack, nanoseconds);
    TRY(writer.lines ? debug_info_check(writer.lines) : NULL);
    TRY(check_for_go(&writer, input->result));
    AUTO_FREE char *comment =
        xasprintf("p2b: %s; %s",
                  linked->samples.count ? "plain samples" : "samples are instructions, not time",
                  has_chains ? "whole call chains" : "one caller deep, shared out by the calls");
    write_profile(out, &writer, nanoseconds, comment);
    return NULL;
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    AUTO_FREE char *real_path = realpath(path, NULL), *word = text_shell_word(real_path ?: path);
    if (result->language == LANGUAGE_GO) {
        next_step_rebuild(step, result, xasprintf("go build -pgo=%s", word));
        return;
    }
    step->heading = xstrdup("next, to view it:");
    step->command = xasprintf("go tool pprof -http=localhost:0 %s", word);
}

const struct format PPROF_FORMAT = {
    .name = "pprof",
    .extension = ".pprof",
    .outlives_build = true,
    .needs_build_flags = true,
    .has_contexts = true,
    .write = write_pprof,
    .advise = advise,
};
