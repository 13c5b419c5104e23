#include "tests/fuzz/exercise.h"

#include "aggregator/export/export.h"
#include "aggregator/export/ranking.h"
#include "aggregator/formats/raw.h"
#include "aggregator/formats/summary.h"
#include "aggregator/formats/yaml.h"
#include "aggregator/resolve/heat.h"
#include "elf/frames.h"
#include "elf/module.h"

enum {
    // Enough for variety, and few enough to keep each run quick.
    BINARIES_STUDIED = 2,
    FUNCTIONS_HIT = 40,
};

static const string_list NO_DIRECTORIES;

static FILE *nowhere(void)
{
    static FILE *file;
    return file = file ?: fopen("/dev/null", "we");
}

static struct error *write_nowhere(const void *context, const struct format *format,
                                   struct format_input *input)
{
    (void)context;
    error_free(format->write(nowhere(), input));
    return NULL;
}

static void write_all_formats(struct binary_result *result)
{
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    if (!resolved_binary_init(&resolved, result, &NO_DIRECTORIES, 2))
        return;
    AUTO(heat_deinit) struct heat heat;
    heat_measure(&heat, result->binary, &resolved.linked.functions);
    // YAML would test llvm-bolt.
    error_free(export_binary(&resolved, result, ALL_FORMATS & ~format_bit(&YAML_FORMAT),
                             (struct compiler_options){.debug_directories = &NO_DIRECTORIES},
                             (struct destination){.write = write_nowhere}));
}

// Whatever we store, we must be able to read.
static void check_round_trip(const struct profile *profile)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    raw_write(out, profile);
    fclose(out);
    AUTO(profile_clear) struct profile again = {0};
    AUTO_ERROR struct error *error = raw_parse(bytes, size, &again);
    if (error) {
        fprintf(stderr, "what was stored cannot be read: %s\n", error->message);
        abort();
    }
}

void exercise_profile(struct profile *profile, const struct elf_image *image)
{
    profile_tidy(profile);
    check_round_trip(profile);
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    for (size_t i = 0; i < results.count && i < BINARIES_STUDIED; i++) {
        struct binary *binary = results.items[i].binary;
        binary->image = binary->image ?: elf_image_copy(image);
        write_all_formats(&results.items[i]);
    }
    summary_write(nowhere(), &(struct run_description){.source = "fuzz"}, profile, &results);
}

static file_off offset_of(const struct elf_image *image, link_addr address)
{
    file_off offset = {NO_OFFSET};
    elf_image_file_offset(image, address, &offset);
    return offset;
}

static void hit_function(struct binary *binary, const struct elf_image *image,
                         const struct flow *flow)
{
    link_addr start = flow->function->start;
    file_off run = offset_of(image, start), from = {NO_OFFSET};
    vector_each (branch, &flow->branches) {
        file_off end = offset_of(image, (link_addr){start.v + branch->offset});
        if (run.v != NO_OFFSET)
            trace_table_add(&binary->traces, (struct trace_key){from, run, end}, 3, 1);
        from = end;
        run = offset_of(image, branch->target);
    }
}

void exercise_file(const char *path)
{
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    AUTO(function_table_deinit) struct function_table table = {0};
    AUTO(flow_cache_deinit) struct flow_cache flows = {0};
    AUTO_ERROR struct error *error = elf_image_open(path, &image) ?: module_link_if_needed(&image);
    if (error || !elf_image_has_code(image))
        return;
    if (elf_image_is_kernel(image))
        error = vmlinux_set_origin(image, ORIGIN_TEXT);
    error = error ?: function_table_init(&table, image, &NO_DIRECTORIES) ?: flow_cache_init(&flows, &table);
    if (error)
        return;
    AUTO(profile_clear) struct profile profile = {0};
    struct binary_id id = binary_id_of(image);
    struct binary *binary = profile_binary(&profile, &id, path);
    struct frame_rules *rules = frame_rules_open(image);
    bool is_plain = image->status.st_size % 2;
    for (size_t i = 0; i < table.functions.count && i < FUNCTIONS_HIT; i++) {
        const struct function *function = &table.functions.items[i];
        file_off middle = offset_of(image, (link_addr){function->start.v + function->size / 2});
        if (middle.v == NO_OFFSET)
            continue;
        if (rules)
            frame_rules_at(rules, middle);
        if (is_plain)
            trace_table_add(&binary->plain_samples, plain_sample_key(middle), 1, 0);
        else
            hit_function(binary, image, flow_cache_get(&flows, function));
        binary->samples++;
    }
    if (rules)
        frame_rules_close(rules);
    exercise_profile(&profile, image);
}
