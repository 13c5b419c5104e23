#include "aggregator/resolve/verdict/unseen.h"

#include "base/text.h"

#include <sys/param.h>

enum {
    LONGEST_INSTRUCTION = 15,
    // For one pass through a block: a hundred misses of the cache in a row.
    SLOWEST_BLOCK_NS = 10000,
    SAMPLES_OF_A_HOT_BLOCK = 5,
    // The least control samples in unseen blocks. Fewer could be a moment that look-ahead missed.
    BEYOND_CHANCE = 25,
};

struct sampled_block {
    const struct function *function;
    link_addr start, end;
    uint64_t samples;
    double nanoseconds, passes;
};

typedef VECTOR(struct sampled_block) block_list; // by address

static int by_start(const void *left, const void *right)
{
    const struct sampled_block *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v);
}

// One such instruction may fill or copy for milliseconds, with no branch to show for it.
static bool is_repeated_string(const struct linked_profile *linked, struct site site)
{
    uint8_t code[LONGEST_INSTRUCTION];
    size_t size = MIN(sizeof code, site.function->size - site_offset(site));
    struct decoder *decoder = linked->flows.decoder;
    struct insn insn;
    if (!elf_image_read(linked->functions.image, site.address, code, size) ||
        !decoder->decode(decoder, code, size, site.address, &insn))
        return false;
    AUTO_FREE char *text = decoder->print(decoder, code, insn.length, site.address);
    return text_starts_with(text, "rep");
}

static void list_blocks(struct linked_profile *linked, const struct trace_table *samples,
                        block_list *blocks)
{
    // The samples of a block are then neighbours.
    AUTO_FREE struct trace *sorted = trace_table_sorted(samples);
    for (const struct trace *sample = sorted; sample < sorted + samples->count; sample++) {
        struct site site = linked_site(linked, sample->key.from);
        const struct flow *flow =
            site.function ? flow_cache_get(&linked->flows, site.function) : NULL;
        // Runs through code that cannot be decoded are dropped, and reported as such.
        if (!flow || !flow->complete || is_repeated_string(linked, site))
            continue;
        uint32_t first = site_offset(site);
        while (first && !flow_starts_block(flow, first))
            first--;
        link_addr start = {site.function->start.v + first};
        link_addr end = {start.v + flow_block_size(flow, first)};
        if (!blocks->count || blocks->items[blocks->count - 1].start.v != start.v)
            vector_push(blocks, (struct sampled_block){site.function, start, .end = end});
        blocks->items[blocks->count - 1].samples += sample->observed;
        blocks->items[blocks->count - 1].nanoseconds += (double)sample->count;
    }
    vector_sort(blocks, by_start);
}

static void add_passes(block_list *blocks, link_addr first, link_addr last, double passes)
{
    for (size_t i = vector_upper_bound(blocks, end.v, first.v);
         i < blocks->count && blocks->items[i].start.v <= last.v; i++)
        blocks->items[i].passes += passes;
}

// Counting a block twice is harmless: it only errs towards "seen". Both ends of a branch count too,
// because the range before or after it is unknown where a stack ends.
static void count_passes(const struct linked_profile *linked, block_list *blocks)
{
    vector_each (trace, &linked->traces) {
        double passes = (double)trace->count * (double)(linked->worth ?: 1);
        add_passes(blocks, trace->to.address, trace->has_range ? trace->end : trace->to.address,
                   passes);
        if (trace->has_branch)
            add_passes(blocks, trace->from.address, trace->from.address, passes);
    }
}

struct unseen_code unseen_code_find(struct linked_profile *linked, const struct binary *binary,
                                    bool is_dense)
{
    struct unseen_code unseen = {0};
    if (!binary->control_samples.count || !linked->traces.count)
        return unseen;
    AUTO_VECTOR block_list blocks = {0};
    list_blocks(linked, &binary->control_samples, &blocks);
    count_passes(linked, &blocks);
    double all = 0, lacking = 0, most = 0, in_function = 0;
    uint64_t samples = 0;
    vector_each (block, &blocks) {
        all += block->nanoseconds;
        unseen.control_samples += block->samples;
        if (block > blocks.items && block[-1].function != block->function)
            in_function = 0;
        if (block->passes * SLOWEST_BLOCK_NS >= block->nanoseconds ||
            (!is_dense && block->samples < SAMPLES_OF_A_HOT_BLOCK))
            continue;
        samples += block->samples;
        lacking += block->nanoseconds;
        if ((in_function += block->nanoseconds) > most) {
            most = in_function;
            unseen.function = block->function;
        }
    }
    unseen.share = samples >= BEYOND_CHANCE ? lacking / all : 0;
    return unseen;
}
