// Decompresses sections without libelf, which has zstd only from 0.189, and only as an option.
#include "base/memory.h"
#include "elf/sections.h"

#include "base/text.h"

#include <zlib.h>
#include <zstd.h>

#define GNU_PREFIX ".zdebug_"
#define GNU_MAGIC "ZLIB"

enum {
    COMPRESS_ZSTD = 2,     // ELFCOMPRESS_ZSTD, which older headers lack
    GREATEST_RATIO = 32768 // that either method can reach
};

struct packing {
    uint32_t method; // 0 for none
    uint64_t size;   // once unpacked
};

static struct packing take_header(const struct elf_section *section, struct cursor *in)
{
    if (section->header.sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr header = {0};
        const void *bytes = cursor_take(in, 1, sizeof header);
        if (bytes)
            memcpy(&header, bytes, sizeof header);
        in->failed |= !header.ch_type;
        return (struct packing){header.ch_type, header.ch_size};
    }
    if (!text_starts_with(section->name, GNU_PREFIX))
        return (struct packing){0};
    const void *magic = cursor_take(in, 1, strlen(GNU_MAGIC));
    in->failed |= magic && memcmp(magic, GNU_MAGIC, strlen(GNU_MAGIC)) != 0;
    return (struct packing){ELFCOMPRESS_ZLIB, __builtin_bswap64(cursor_u64(in))};
}

static bool unpack(struct packing packing, struct cursor in, void *out)
{
    if (packing.method == COMPRESS_ZSTD)
        return ZSTD_decompress(out, packing.size, in.at, cursor_left(&in)) == packing.size;
    uLongf size = packing.size;
    return uncompress(out, &size, in.at, cursor_left(&in)) == Z_OK && size == packing.size;
}

static struct error *damaged(const struct elf_section *section)
{
    return error_new("its %s is damaged, and cannot be unpacked; copy or build the file again",
                     section->name);
}

struct error *elf_section_unpack(const struct elf_section *section, struct cursor *bytes,
                                 void **copy)
{
    *copy = NULL;
    const Elf_Data *data = elf_section_data(section);
    *bytes = data ? cursor_over(data->d_buf, data->d_size) : cursor_over("", 0);
    struct packing packing = take_header(section, bytes);
    if (bytes->failed || packing.size / GREATEST_RATIO > cursor_left(bytes))
        return damaged(section);
    if (!packing.method)
        return NULL;
    if (packing.method != ELFCOMPRESS_ZLIB && packing.method != COMPRESS_ZSTD)
        return error_new("its %s is packed with neither zlib nor zstd; run objcopy "
                         "--decompress-debug-sections",
                         section->name);
    AUTO_FREE void *plain = xcalloc(packing.size + 1, 1);
    if (!unpack(packing, *bytes, plain))
        return damaged(section);
    *bytes = cursor_over(plain, packing.size);
    *copy = TAKE(plain);
    return NULL;
}
