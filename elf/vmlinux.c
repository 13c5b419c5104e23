#include "elf/vmlinux.h"

enum {
    STATIC_KEY_LIMIT = 1 << 20, // a distribution's kernel has about 10,000
};

// The kernel's jump_entry. Each field is relative to its own address.
struct static_key_site {
    int32_t code, target;
    int64_t key;
};

struct error *vmlinux_set_origin(struct elf_image *image, enum elf_origin origin)
{
    if (origin == ORIGIN_MODULE && image->origin == origin)
        return NULL;
    const char *name = origin == ORIGIN_STEXT ? "_stext" : "_text";
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    AUTO_VECTOR symbol_list symbols = {0};
    AUTO_VECTOR code_mark_list marks = {0};
    if (elf)
        symbols_read(elf, &symbols, &marks);
    link_addr address = symbols_address_of(&symbols, name);
    if (!address.v)
        return error_new("%s has no symbol %s; give a vmlinux that is not stripped", image->path,
                         name);
    if (!elf_image_read(image, address, &(char){0}, 1))
        return error_new("%s has symbols but no code; give the whole vmlinux", image->path);
    image->origin = origin;
    image->origin_address = address;
    return NULL;
}

void kernel_patches_read(struct kernel_patches *patches, const struct elf_image *image,
                         const symbol_list *symbols)
{
    patches->return_thunk = symbols_address_of(symbols, "__x86_return_thunk");
    link_addr start = symbols_address_of(symbols, "__start___jump_table");
    uint64_t size = symbols_address_of(symbols, "__stop___jump_table").v - start.v;
    AUTO(elf_handle_cleanup) Elf *module = start.v ? NULL : elf_handle_open(image->fd);
    struct elf_section section;
    if (module && elf_section_named(module, "__jump_table", &section))
        start.v = section.header.sh_addr, size = section.header.sh_size;
    size_t count = size / sizeof(struct static_key_site);
    if (count > STATIC_KEY_LIMIT)
        return;
    AUTO_FREE struct static_key_site *sites = xcalloc(count, sizeof *sites);
    if (!elf_image_read(image, start, sites, count * sizeof *sites))
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t at = start.v + i * sizeof *sites;
        u64_map_insert(&patches->static_keys, at + (uint64_t)sites[i].code)->count =
            at + sizeof sites->code + (uint64_t)sites[i].target;
    }
}
