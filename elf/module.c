#include "elf/module.h"

#include "elf/sections.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>

// Both within reach of a 32-bit displacement, as in the kernel.
#define MODULE_ADDRESS 0xffffffffc0000000
#define IMPORTS_ADDRESS 0xffffffff81000000

enum {
    GROWTH_LIMIT = 64, // times the file, by unpacking
};

static bool is_module(const struct elf_image *image)
{
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    GElf_Ehdr header;
    struct elf_section section;
    return elf && gelf_getehdr(elf, &header) && header.e_type == ET_REL &&
           elf_section_named(elf, ".modinfo", &section);
}

// The kernel lays out these sections first, in file order. It frees .init code after loading.
static bool stays_as_code(const struct elf_section *section)
{
    return elf_section_is_code(&section->header) && strstr(section->name, ".init") != section->name;
}

typedef VECTOR(void *) buffer_list;

static void buffer_list_free(buffer_list *buffers)
{
    vector_each (buffer, buffers)
        free(*buffer);
    vector_free(buffers);
}

// Relocations apply to the unpacked bytes, which `buffers` keeps until they are written.
static bool unpack_sections(Elf *elf, buffer_list *buffers)
{
    for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
        if (!(section.header.sh_flags & SHF_COMPRESSED))
            continue;
        struct cursor bytes;
        void *copy;
        AUTO_ERROR struct error *error = elf_section_unpack(&section, &bytes, &copy);
        if (error)
            return false;
        vector_push(buffers, copy);
        Elf_Data *data = elf_section_data(&section);
        data->d_buf = copy;
        data->d_type = ELF_T_BYTE;
        data->d_size = section.header.sh_size = cursor_left(&bytes);
        section.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        if (!gelf_update_shdr(section.handle, &section.header))
            return false;
    }
    return true;
}

static bool place_sections(Elf *elf)
{
    uint64_t next = MODULE_ADDRESS;
    for (int code = 1; code >= 0; code--) {
        for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
            GElf_Shdr *header = &section.header;
            if (!(header->sh_flags & SHF_ALLOC) || stays_as_code(&section) != code)
                continue;
            header->sh_addr = roundup(next, header->sh_addralign ?: 1);
            next = header->sh_addr + header->sh_size;
            if (!gelf_update_shdr(section.handle, header))
                return false;
        }
    }
    return true;
}

static void place_symbols(Elf *elf, Elf_Data *symbols)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        GElf_Shdr section;
        if (symbol.st_shndx == SHN_UNDEF) {
            symbol.st_shndx = SHN_ABS;
            symbol.st_value = IMPORTS_ADDRESS + (uint64_t)i;
        } else if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section)) {
            symbol.st_value += section.sh_addr;
        }
        gelf_update_sym(symbols, i, &symbol);
    }
}

static bool relocate(Elf *elf, const struct elf_section *table, Elf_Data *symbols)
{
    struct elf_section target = {.handle = elf_getscn(elf, table->header.sh_info)};
    if (!gelf_getshdr(target.handle, &target.header))
        return false;
    Elf_Data *entries = elf_section_data(table), *bytes = elf_section_data(&target);
    GElf_Rela entry;
    for (int i = 0; entries && bytes && gelf_getrela(entries, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32 || type == R_X86_64_PC64;
        size_t size = type == R_X86_64_64 || type == R_X86_64_PC64 ? 8 : 4;
        if (!is_relative && type != R_X86_64_64 && type != R_X86_64_32 && type != R_X86_64_32S)
            continue; // the kernel takes no others in what it loads
        GElf_Sym symbol;
        if (!gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) || bytes->d_size < size ||
            entry.r_offset > bytes->d_size - size)
            return false;
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend -
                         (is_relative ? target.header.sh_addr + entry.r_offset : 0);
        memcpy((char *)bytes->d_buf + entry.r_offset, &value, size);
    }
    return true;
}

static bool link_in_place(int fd, off_t file_size)
{
    AUTO(buffer_list_free) buffer_list unpacked = {0};
    AUTO(elf_handle_cleanup) Elf *elf = elf_begin(fd, ELF_C_RDWR, NULL);
    struct elf_section section;
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header) || !unpack_sections(elf, &unpacked) ||
        !place_sections(elf) || !elf_section_of_type(elf, SHT_SYMTAB, &section))
        return false;
    Elf_Data *symbols = elf_section_data(&section);
    place_symbols(elf, symbols);
    for (section = (struct elf_section){0}; elf_section_next(elf, &section);) {
        // Sections move if one was unpacked, and libelf writes only what it has read.
        elf_section_data(&section);
        if (section.header.sh_type == SHT_RELA && !relocate(elf, &section, symbols))
            return false;
    }
    header.e_type = ET_EXEC;
    elf_flagelf(elf, ELF_C_SET, ELF_F_DIRTY);
    // libelf pads sections to whatever alignment they claim.
    return gelf_update_ehdr(elf, &header) &&
           elf_update(elf, ELF_C_NULL) / GROWTH_LIMIT <= file_size &&
           elf_update(elf, ELF_C_WRITE) >= 0;
}

static void add_segments(struct elf_image *image)
{
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    for (struct elf_section section = {0}; elf && elf_section_next(elf, &section);) {
        const GElf_Shdr *header = &section.header;
        if (header->sh_flags & SHF_ALLOC && header->sh_type != SHT_NOBITS)
            vector_push(&image->segments, (struct elf_segment){{header->sh_offset},
                                                               {header->sh_addr},
                                                               header->sh_size,
                                                               stays_as_code(&section)});
    }
}

struct error *module_link_if_needed(struct elf_image **image)
{
    const struct elf_image *file = *image;
    if (!is_module(file))
        return NULL;
    if (file->machine != EM_X86_64)
        return error_new("%s: only the modules of x86-64 can be read; without the file, a module "
                         "gets a profile by kallsyms",
                         file->path);
    AUTO_CLOSE int fd = memfd_create("module", MFD_CLOEXEC);
    for (off_t at = 0; at < file->status.st_size;) {
        if (fd < 0 || sendfile(fd, file->fd, &at, (size_t)(file->status.st_size - at)) <= 0)
            return error_errno(errno, "cannot copy %s", file->path);
    }
    if (!link_in_place(fd, file->status.st_size))
        return error_new("%s is a damaged module, or has no symbols; give the one from the build",
                         file->path);
    struct elf_image *linked = NULL;
    TRY(elf_image_adopt(take_fd(&fd), file->path, &linked));
    add_segments(linked);
    linked->origin = ORIGIN_MODULE;
    linked->origin_address.v = MODULE_ADDRESS;
    elf_image_close(*image);
    *image = linked;
    return NULL;
}
