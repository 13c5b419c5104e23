#include "aggregator/model/binary.h"

#include "base/clock.h"

#include <inttypes.h>

#define LEAST_WORTH_TO_ROUND 64
#define LARGEST_HANDY_COUNT (UINT64_C(1) << 44)

struct binary_id binary_id_of(const struct elf_image *image)
{
    struct binary_id id = {.build_id = image->build_id, .origin = image->origin};
    if (image->origin == ORIGIN_FILE)
        id.layout = elf_image_layout(image);
    if (!*image->build_id) {
        id.device = image->status.st_dev;
        id.inode = image->status.st_ino;
        id.size = (uint64_t)image->status.st_size;
        id.modified_ns = timespec_ns(image->status.st_mtim);
    }
    return id;
}

// Members that exclude each other share a number.
struct packed_binary_id binary_id_pack(const struct binary_id *id)
{
    return (struct packed_binary_id){{id->origin ? id->origin : id->layout, id->device, id->inode,
                                      id->size, id->size ? id->modified_ns : id->incarnation}};
}

struct binary_id binary_id_unpack(char *build_id, struct packed_binary_id packed)
{
    const uint64_t *numbers = packed.numbers;
    struct binary_id id = {build_id, .device = numbers[1], .inode = numbers[2], .size = numbers[3]};
    if (numbers[0] <= ORIGIN_MODULE)
        id.origin = (enum elf_origin)numbers[0];
    else
        id.layout = numbers[0];
    *(id.size ? &id.modified_ns : &id.incarnation) = numbers[4];
    return id;
}

int binary_id_compare(const struct binary_id *a, const struct binary_id *b)
{
    struct packed_binary_id left = binary_id_pack(a), right = binary_id_pack(b);
    int order = strcmp(a->build_id, b->build_id);
    for (size_t i = 0; !order && i < COUNT_OF(left.numbers); i++)
        order = COMPARE(left.numbers[i], right.numbers[i]);
    return order ?: COMPARE(a->tenant, b->tenant);
}

char *binary_id_tag(const struct binary_id *id)
{
    struct packed_binary_id packed = binary_id_pack(id);
    uint64_t hash = hash_text(id->build_id);
    for (size_t i = 0; i < COUNT_OF(packed.numbers); i++)
        hash = hash_u64(hash + packed.numbers[i]);
    return xasprintf("%016" PRIx64, hash);
}

bool binary_matches(const struct binary *binary, const struct elf_image *image)
{
    if (*image->build_id && binary_was_never_opened(binary))
        return strcmp(binary->id.build_id, image->build_id) == 0;
    struct binary_id id = binary_id_of(image);
    id.tenant = binary->id.tenant;
    return binary_id_compare(&binary->id, &id) == 0;
}

void binary_add_path(struct binary *binary, const char *path)
{
    string_list *paths = &binary->paths;
    string_set_add(paths, path);
    if (paths->count > BINARY_PATH_LIMIT)
        free(paths->items[--paths->count]);
}

void binary_offer_image(struct binary *binary, struct elf_image *image)
{
    // Of two copies with one build ID, the larger is the one that was not stripped.
    if (binary->image && binary->image->status.st_size >= image->status.st_size &&
        !elf_image_overwritten(binary->image)) {
        elf_image_close(image);
        return;
    }
    elf_image_close(binary->image);
    binary->image = image;
}

void binary_refresh_image(struct binary *binary)
{
    if (binary->image && elf_image_overwritten(binary->image)) {
        elf_image_close(TAKE(binary->image));
        free(binary->problem);
        binary->problem = xstrdup("the file was overwritten in place during the run");
    }
    if (binary->image)
        return;
    if (binary_is_kernel_code(binary)) {
        if (!binary->problem)
            binary->problem = xstrdup("it is not part of the kernel that was just recorded");
        return;
    }
    vector_each (path, &binary->paths) {
        AUTO(elf_image_cleanup) struct elf_image *image = NULL;
        AUTO_ERROR struct error *error = elf_image_open(*path, &image);
        if (!error && binary_matches(binary, image))
            binary_offer_image(binary, TAKE(image));
        else if (!binary->problem)
            binary->problem = xstrdup(error ? error->message : "another build is now at its path");
    }
}

struct branch_totals binary_branch_totals(const struct binary *binary)
{
    struct branch_totals totals = {0};
    trace_table_each (trace, &binary->traces) {
        if (trace_has_branch(trace->key)) {
            totals.observed += trace->observed;
            totals.executions += (double)trace->count;
        }
    }
    totals.executions *= (double)(binary->worth.executions ?: 1);
    return totals;
}

double binary_sampled_nanoseconds(const struct binary *binary)
{
    double count = 0;
    trace_table_each (sample, &binary->plain_samples)
        count += (double)sample->count;
    return count * (double)(binary->worth.nanoseconds ?: 1);
}

const char *binary_lack_of_contexts(const struct binary *binary)
{
    const struct context_tree *tree = &binary->contexts;
    if (!tree->offered)
        return "it has no call chains";
    double all = 0, counted = 0;
    trace_table_each (trace, &binary->traces)
        all += trace->key.end.v == NO_OFFSET ? 0 : (double)trace->count;
    trace_table_each (trace, &tree->ranges)
        counted += (double)trace->count;
    if ((double)tree->offered < 0.9 * all)
        return "only some of its runs have call chains";
    if (counted < 0.2 * all)
        return "few of its call chains fit their branch stacks, or its file was not at hand as "
               "they were read; name it, and give a perf.data";
    return NULL;
}

bool binary_was_hit(const struct binary *binary)
{
    return binary->samples || binary->traces.count || binary->plain_samples.count;
}

// The multiplier that converts counts of `worth` to the `common` worth.
static uint64_t factor_of(uint64_t worth, uint64_t common)
{
    return worth ? worth / common : 1;
}

struct worth binary_share_worth(struct binary *binary, struct worth added)
{
    struct worth own = binary->worth;
    struct worth common = {worth_in_common(own.executions, added.executions),
                           worth_in_common(own.nanoseconds, added.nanoseconds)};
    binary->worth = common;
    trace_table_scale(&binary->traces, factor_of(own.executions, common.executions));
    context_tree_scale(&binary->contexts, factor_of(own.executions, common.executions));
    trace_table_scale(&binary->plain_samples, factor_of(own.nanoseconds, common.nanoseconds));
    return (struct worth){factor_of(added.executions, common.executions),
                          factor_of(added.nanoseconds, common.nanoseconds)};
}

void binary_add_counts(struct binary *binary, const struct binary *from)
{
    struct worth factors = binary_share_worth(binary, from->worth);
    binary->samples += from->samples;
    binary->presummed = count_add(binary->presummed, from->presummed, 1);
    trace_table_add_all(&binary->traces, &from->traces, factors.executions);
    context_tree_add(&binary->contexts, &from->contexts, factors.executions);
    trace_table_add_all(&binary->plain_samples, &from->plain_samples, factors.nanoseconds);
    trace_table_add_all(&binary->control_samples, &from->control_samples, 1);
    provenance_add(&binary->provenance, &from->provenance);
    vector_each (path, &from->paths)
        binary_add_path(binary, *path);
    if (from->problem && !binary->problem)
        binary->problem = xstrdup(from->problem);
}

static void reweigh_counts(struct binary *binary, double factor)
{
    trace_table_reweigh(&binary->traces, factor);
    trace_table_reweigh(&binary->contexts.ranges, factor);
    trace_table_reweigh(&binary->contexts.calls, factor);
    binary->contexts.offered = count_times(binary->contexts.offered, factor);
}

// A large worth goes with small counts, and the reverse; so the one that is rounded is large.
void binary_reweigh(struct binary *binary, double factor)
{
    double worth = (double)binary->worth.executions * factor;
    if (worth >= LEAST_WORTH_TO_ROUND) {
        binary->worth.executions = count_times(binary->worth.executions, factor);
    } else if (binary->worth.executions) {
        binary->worth.executions = 1;
        reweigh_counts(binary, worth);
    }
}

void binary_limit_counts(struct binary *binary)
{
    uint64_t largest = 0;
    trace_table_each (trace, &binary->traces)
        largest = trace->count > largest ? trace->count : largest;
    uint64_t divisor = largest / LARGEST_HANDY_COUNT + 1;
    if (divisor == 1)
        return;
    reweigh_counts(binary, 1 / (double)divisor);
    binary->worth.executions = count_add(0, binary->worth.executions, divisor);
}

void binary_reset_counts(struct binary *binary)
{
    binary->samples = binary->presummed = 0;
    trace_table_clear(&binary->traces);
    trace_table_clear(&binary->plain_samples);
    trace_table_clear(&binary->control_samples);
    binary->worth = (struct worth){0};
    context_tree_clear(&binary->contexts);
    provenance_clear(&binary->provenance);
}

void binary_absorb(struct binary *binary, struct binary *from)
{
    if (binary->traces.count < from->traces.count) {
        struct trace_table smaller = binary->traces;
        binary->traces = from->traces;
        from->traces = smaller;
        struct context_tree contexts = binary->contexts;
        binary->contexts = from->contexts;
        from->contexts = contexts;
        uint64_t executions = binary->worth.executions;
        binary->worth.executions = from->worth.executions;
        from->worth.executions = executions;
    }
    binary_add_counts(binary, from);
    binary_reset_counts(from);
    if (from->image)
        binary_offer_image(binary, TAKE(from->image));
}

void binary_destroy(struct binary *binary)
{
    free(binary->id.build_id);
    string_list_free(&binary->paths);
    binary_reset_counts(binary);
    elf_image_close(binary->image);
    call_sites_close(binary->call_sites);
    free(binary->problem);
    free(binary);
}
