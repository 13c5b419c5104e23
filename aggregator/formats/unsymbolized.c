#include "aggregator/formats/unsymbolized.h"

#include "aggregator/formats/preagg_read.h"
#include "base/lines.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    OUTSIDE = 1, // as a link address
    PAGE_BYTES = 4096,
};

static uint64_t base_of(const struct elf_image *image, enum unsymbolized_base base)
{
    vector_each (segment, &image->segments) {
        if (base == BASE_FIRST_SEGMENT || (base == BASE_FIRST_CODE_PAGE && segment->executable))
            return segment->address.v / PAGE_BYTES * PAGE_BYTES;
    }
    return 0;
}

// llvm-profgen treats PLT stubs as outside the binary.
static bool is_inside(struct site site)
{
    return site.function && !function_is_plt(site.function);
}

static void add_pair(struct trace_table *pairs, link_addr first, link_addr second, uint64_t count)
{
    trace_table_add(pairs, (struct trace_key){.from = {first.v}, .to = {second.v}}, count, 0);
}

static void write_pairs(FILE *out, const struct trace_table *pairs, const char *joint,
                        uint64_t base)
{
    AUTO_FREE struct trace *sorted = trace_table_sorted(pairs);
    fprintf(out, "%zu\n", pairs->count);
    for (const struct trace *pair = sorted; pair < sorted + pairs->count; pair++)
        fprintf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", pair->key.from.v - base, joint,
                pair->key.to.v - base, pair->count);
}

void unsymbolized_write(FILE *out, const struct linked_profile *linked, enum unsymbolized_base base)
{
    AUTO(trace_table_clear) struct trace_table ranges = {0};
    AUTO(trace_table_clear) struct trace_table branches = {0};
    vector_each (trace, &linked->traces) {
        if (trace->has_range && is_inside(trace->to))
            add_pair(&ranges, trace->to.address, trace->end, trace->count);
        if (trace->has_branch && is_inside(trace->to))
            add_pair(&branches, is_inside(trace->from) ? trace->from.address : (link_addr){OUTSIDE},
                     trace->to.address, trace->count);
    }
    write_pairs(out, &ranges, "-", base_of(linked->functions.image, base));
    write_pairs(out, &branches, "->", base_of(linked->functions.image, base));
}

static bool skip(char **at, const char *text)
{
    bool there = text_starts_with(*at, text);
    *at += there ? strlen(text) : 0;
    return there;
}

static bool scan_place(const struct unsymbolized_reader *reader, char **at, file_off *offset)
{
    link_addr address;
    if (!scan_digits(at, 16, &address.v))
        return false;
    address.v += base_of(reader->image, reader->base);
    offset->v = NO_OFFSET;
    if (address.v != OUTSIDE)
        elf_image_file_offset(reader->image, address, offset);
    return true;
}

struct error *unsymbolized_add_line(struct unsymbolized_reader *reader, char *line)
{
    line += strspn(line, " \t");
    bool has_ranges = reader->lists % 2;
    if (!reader->lines_left && !has_ranges && *line == '[') {
        reader->has_contexts = true;
        return NULL;
    }
    if (!reader->lines_left) {
        reader->lists++;
        if (scan_digits(&line, 10, &reader->lines_left) && !*line)
            return NULL;
        return error_new("the number of %s belongs here, as llvm-profgen --skip-symbolization "
                         "writes it",
                         has_ranges ? "branches" : "ranges");
    }
    reader->lines_left--;
    file_off first, second;
    uint64_t count;
    if (!scan_place(reader, &line, &first) || !skip(&line, has_ranges ? "-" : "->") ||
        !scan_place(reader, &line, &second) || !skip(&line, ":") ||
        !scan_digits(&line, 10, &count) || count > INT64_MAX || *line)
        return error_new("this is not %s", has_ranges ? "a range, which looks like 170-17c:49"
                                                      : "a branch, which looks like 19d->170:20");
    struct binary_id id = binary_id_of(reader->image);
    struct trace_key key = has_ranges ? (struct trace_key){{RUN_FROM_WITHIN}, first, second}
                                      : (struct trace_key){first, second, {NO_OFFSET}};
    if (count)
        preagg_add_trace(reader->profile, profile_binary(reader->profile, &id, reader->image->path),
                         (struct trace){key, count, .observed = count});
    return NULL;
}

struct error *unsymbolized_finish(const struct unsymbolized_reader *reader)
{
    return reader->lines_left || reader->lists % 2 ? error_new("it is cut short") : NULL;
}
