#include "aggregator/model/call_sites.h"

#include "base/u64_map.h"
#include "elf/unwind.h"

enum {
    LONGEST_INSTRUCTION = 15,
    LONGEST_CALL = 8,
    LONGEST_PUSH = 4, // or endbr64
};

struct call_sites {
    struct elf_image *image;
    struct decoder *decoder;
    unwind_entries functions;
    struct u64_map instructions, entries; // by offset
};

struct call_sites *call_sites_open(struct elf_image *image)
{
    struct call_sites *sites = xcalloc(1, sizeof *sites);
    sites->image = image;
    AUTO(elf_handle_cleanup) Elf *elf = image->names_only ? NULL : elf_handle_open(image->fd);
    AUTO_ERROR struct error *error = decoder_create(image->machine, &sites->decoder);
    if (error || !elf) {
        call_sites_close(sites);
        return NULL;
    }
    unwind_read_entries(elf, &sites->functions);
    return sites;
}

void call_sites_close(struct call_sites *sites)
{
    if (!sites)
        return;
    if (sites->decoder)
        sites->decoder->destroy(sites->decoder);
    elf_image_close(sites->image);
    vector_free(&sites->functions);
    u64_map_clear(&sites->instructions);
    u64_map_clear(&sites->entries);
    free(sites);
}

static struct insn decode(const struct call_sites *sites, file_off offset)
{
    link_addr address;
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = elf_image_link_address(sites->image, offset, &address) ? sizeof bytes : 0;
    while (size && !elf_image_read(sites->image, address, bytes, size))
        size--;
    struct insn insn;
    return size && sites->decoder->decode(sites->decoder, bytes, size, address, &insn)
               ? insn
               : (struct insn){.length = 1};
}

struct insn call_sites_decode(struct call_sites *sites, file_off offset)
{
    uint64_t *packed = &u64_map_insert(&sites->instructions, offset.v)->count;
    if (!*packed) {
        struct insn insn = decode(sites, offset);
        *packed = (uint64_t)insn.kind << 8 | insn.length;
    }
    return (struct insn){.kind = (enum insn_kind)(*packed >> 8), .length = (uint8_t)*packed};
}

// The distance from the start of its function, or -1 if the unwind tables do not cover it.
static int64_t depth_in_function(const struct call_sites *sites, file_off offset)
{
    link_addr address = {0};
    elf_image_link_address(sites->image, offset, &address);
    size_t after = vector_upper_bound(&sites->functions, start.v, address.v);
    const struct unwind_entry *function = after ? &sites->functions.items[after - 1] : NULL;
    return function && address.v - function->start.v < function->size
               ? (int64_t)(address.v - function->start.v)
               : -1;
}

static bool may_follow_call(const struct call_sites *sites, file_off offset)
{
    for (unsigned length = 2; length <= LONGEST_CALL; length++) {
        struct insn before = decode(sites, (file_off){offset.v - length});
        if (insn_is_call(before.kind) && before.length == length)
            return true;
    }
    return false;
}

bool call_sites_is_entry(struct call_sites *sites, file_off offset)
{
    uint64_t *answer = &u64_map_insert(&sites->entries, offset.v)->count;
    if (!*answer) {
        int64_t depth = depth_in_function(sites, offset);
        bool is_entry = depth < 0 ? !may_follow_call(sites, offset) : depth == 0;
        *answer = 1 + is_entry; // 0 means not yet known
    }
    return *answer > 1;
}

bool call_sites_is_between_frames(struct call_sites *sites, file_off offset)
{
    int64_t depth = depth_in_function(sites, offset);
    if (!depth ||
        (depth > 0 && depth <= LONGEST_PUSH &&
         call_sites_decode(sites, (file_off){offset.v - (uint64_t)depth}).length == depth))
        return true;
    struct insn insn = call_sites_decode(sites, offset);
    return insn.kind == INSN_RETURN ||
           call_sites_decode(sites, (file_off){offset.v + insn.length}).kind == INSN_RETURN;
}
