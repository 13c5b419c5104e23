#include "elf/name_image.h"

#include "elf/this_machine.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    SECTION_CODE = 1,
    SECTION_SYMBOLS,
    SECTION_NAMES,
    SECTION_COUNT,
    CODE_ADDRESS = 0x1000, // any will do but 0, which stands for none
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[SECTION_COUNT];
};

static struct headers headers_for(uint64_t code_size, size_t symbols_size, size_t names_size)
{
    return (struct headers){
        .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_EXEC,
                 .e_machine = THIS_MACHINE,
                 .e_version = EV_CURRENT,
                 .e_shoff = sizeof(Elf64_Ehdr),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = SECTION_NAMES},
        .sections = {
            [SECTION_CODE] = {.sh_type = SHT_NOBITS,
                              .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                              .sh_addr = CODE_ADDRESS,
                              .sh_size = code_size},
            [SECTION_SYMBOLS] = {.sh_type = SHT_SYMTAB,
                                 .sh_offset = sizeof(struct headers),
                                 .sh_size = symbols_size,
                                 .sh_link = SECTION_NAMES,
                                 .sh_entsize = sizeof(Elf64_Sym)},
            [SECTION_NAMES] = {.sh_type = SHT_STRTAB,
                               .sh_offset = sizeof(struct headers) + symbols_size,
                               .sh_size = names_size},
        }};
}

static void write_file(FILE *out, const code_name_list *names, uint64_t size)
{
    AUTO_VECTOR VECTOR(Elf64_Sym) symbols = {0};
    vector_push(&symbols, (Elf64_Sym){0});
    size_t names_size = 1;
    vector_each (name, names) {
        vector_push(&symbols, (Elf64_Sym){.st_name = (Elf64_Word)names_size,
                                          .st_info = ELF64_ST_INFO(
                                              name->local ? STB_LOCAL : STB_GLOBAL, STT_FUNC),
                                          .st_shndx = SECTION_CODE,
                                          .st_value = CODE_ADDRESS + name->offset});
        names_size += strlen(name->name) + 1;
    }
    struct headers headers = headers_for(size, symbols.count * sizeof *symbols.items, names_size);
    fwrite(&headers, sizeof headers, 1, out);
    fwrite(symbols.items, sizeof *symbols.items, symbols.count, out);
    fputc('\0', out);
    vector_each (name, names)
        fwrite(name->name, strlen(name->name) + 1, 1, out);
}

struct error *name_image_create(const code_name_list *names, uint64_t size, enum elf_origin origin,
                                const char *build_id, struct elf_image **result)
{
    AUTO_CLOSE int fd = memfd_create("names", MFD_CLOEXEC);
    int writer = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = writer < 0 ? NULL : fdopen(writer, "w");
    if (out)
        write_file(out, names, size);
    if (!out || fclose(out) != 0)
        return error_errno(errno, "cannot keep the kernel's symbols");
    struct elf_image *image = NULL;
    TRY(elf_image_adopt(take_fd(&fd), "/proc/kallsyms", &image));
    free(image->build_id);
    image->build_id = xstrdup(build_id);
    image->origin = origin;
    image->origin_address.v = CODE_ADDRESS;
    image->names_only = true;
    *result = image;
    return NULL;
}
