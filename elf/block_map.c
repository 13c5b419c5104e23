#include "elf/block_map.h"

#define SECTION_TYPE 0x6fff4c0aU // SHT_LLVM_BB_ADDR_MAP

enum {
    OLDEST_VERSION = 2, // of clang 16, the first that gives blocks their IDs
    FIRST_WITH_TWO_BYTES_OF_FEATURES = 5,
    NEWEST_VERSION = 5,
    FLAG_LANDING_PAD = 1 << 2,
};

enum feature {
    HAS_ENTRY_COUNT = 1 << 0,
    HAS_FREQUENCIES = 1 << 1,
    HAS_PROBABILITIES = 1 << 2,
    HAS_RANGES = 1 << 3,
    OMITS_BLOCKS = 1 << 4,
    HAS_CALL_ENDS = 1 << 5,
    HAS_HASHES = 1 << 6,
    HAS_POST_LINK_COUNTS = 1 << 7,
    KNOWN_FEATURES = (1 << 8) - 1,
};

static Elf *holder_of_map(const struct function_table *table)
{
    struct elf_section section;
    if (table->elf && elf_section_of_type(table->elf, SECTION_TYPE, &section))
        return table->elf;
    return table->debug_elf && elf_section_of_type(table->debug_elf, SECTION_TYPE, &section)
               ? table->debug_elf
               : NULL;
}

bool block_map_is_present(const struct function_table *table)
{
    return holder_of_map(table);
}

// `previous_end` is where the block before it ends, or where its range starts.
static struct mapped_block read_block(struct cursor *bytes, unsigned features,
                                      link_addr previous_end)
{
    struct mapped_block block = {.id = (uint32_t)cursor_uleb(bytes)};
    block.start.v = previous_end.v + cursor_uleb(bytes);
    for (uint64_t calls = features & HAS_CALL_ENDS ? cursor_uleb(bytes) : 0;
         calls && !bytes->failed; calls--)
        block.size += (uint32_t)cursor_uleb(bytes);
    block.size += (uint32_t)cursor_uleb(bytes);
    block.is_landing_pad = cursor_uleb(bytes) & FLAG_LANDING_PAD;
    if (features & HAS_HASHES)
        cursor_u64(bytes);
    return block;
}

static void skip_numbers(struct cursor *bytes, uint64_t count)
{
    for (; count && !bytes->failed; count--)
        cursor_uleb(bytes);
}

// What -pgo-analysis-map adds: the counts that the compiler had.
static void skip_analysis(struct cursor *bytes, unsigned features, size_t blocks)
{
    unsigned post_link = features & HAS_POST_LINK_COUNTS ? 1 : 0;
    skip_numbers(bytes, features & HAS_ENTRY_COUNT ? 1 : 0);
    for (size_t i = 0; i < blocks; i++) {
        skip_numbers(bytes, features & HAS_FREQUENCIES ? 1 + post_link : 0);
        if (features & HAS_PROBABILITIES)
            skip_numbers(bytes, cursor_uleb(bytes) * (2 + post_link));
    }
}

static struct error *read_function(struct block_map *map, const struct elf_image *image,
                                   struct cursor *bytes)
{
    unsigned version = cursor_u8(bytes);
    unsigned features = cursor_u8(bytes);
    if (version >= FIRST_WITH_TWO_BYTES_OF_FEATURES)
        features |= (unsigned)cursor_u8(bytes) << 8;
    if (version < OLDEST_VERSION || version > NEWEST_VERSION || features & ~KNOWN_FEATURES)
        return error_new("its basic-block address map has version %u and features %#x, and p2b "
                         "reads those of clang 16 to 22; build it with one of these",
                         version, features);
    if (features & OMITS_BLOCKS)
        return error_new("its basic-block address map lists no blocks; build it without "
                         "-basic-block-address-map-skip-bb-entries");
    size_t first = map->blocks.count;
    for (uint64_t ranges = features & HAS_RANGES ? cursor_uleb(bytes) : 1; ranges && !bytes->failed;
         ranges--) {
        link_addr end = {cursor_u64(bytes)};
        for (uint64_t blocks = cursor_uleb(bytes); blocks && !bytes->failed; blocks--) {
            struct mapped_block block = read_block(bytes, features, end);
            block.function = (uint32_t)map->functions.count;
            end.v = block.start.v + block.size;
            vector_push(&map->blocks, block);
        }
    }
    skip_analysis(bytes, features, map->blocks.count - first);
    // The linker leaves the entry of a function that it discarded, at a false address.
    if (map->blocks.count > first && elf_image_is_code(image, map->blocks.items[first].start))
        vector_push(&map->functions, (struct mapped_function){map->blocks.items[first].start,
                                                              map->blocks.items[first].id});
    else
        map->blocks.count = first;
    return NULL;
}

static int compare_blocks(const void *left, const void *right)
{
    const struct mapped_block *a = left, *b = right;
    int order = COMPARE(a->start.v, b->start.v) ?: COMPARE(a->size, b->size);
    if (order)
        return order;
    return COMPARE(a->function, b->function) ?: COMPARE(a->id, b->id);
}

struct error *block_map_init(struct block_map *map, const struct function_table *table)
{
    Elf *elf = holder_of_map(table);
    for (struct elf_section section = {0}; elf && elf_section_next(elf, &section);) {
        if (section.header.sh_type != SECTION_TYPE)
            continue;
        AUTO_FREE void *copy = NULL;
        struct cursor bytes;
        TRY(elf_section_unpack(&section, &bytes, &copy));
        while (cursor_left(&bytes) && !bytes.failed)
            TRY(read_function(map, table->image, &bytes));
        if (bytes.failed)
            return error_new("its basic-block address map is cut short; check it with llvm-readobj "
                             "--bb-addr-map");
    }
    vector_sort(&map->blocks, compare_blocks);
    return NULL;
}

void block_map_deinit(struct block_map *map)
{
    vector_free(&map->functions);
    vector_free(&map->blocks);
}

const struct mapped_block *block_map_find(const struct block_map *map, link_addr address)
{
    const struct mapped_block *block = vector_floor(&map->blocks, start.v, address.v);
    return block && address.v - block->start.v < block->size ? block : NULL;
}
