#include "elf/exports.h"

#include "base/vector.h"

#include <string.h>

static bool is_plainer(const char *name, const char *other)
{
    return (COMPARE(strspn(name, "_"), strspn(other, "_"))
                ?: COMPARE(strlen(name), strlen(other))) < 0;
}

void exports_read(Elf *elf, struct u64_map *names)
{
    struct elf_section table;
    Elf_Data *data = elf_section_of_type(elf, SHT_DYNSYM, &table) ? elf_section_data(&table) : NULL;
    GElf_Sym entry;
    for (int i = 1; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(elf, table.header.sh_link, entry.st_name);
        // An ifunc's address is that of its resolver, not of the code that it stands for.
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF ||
            !entry.st_value || !name || !*name)
            continue;
        struct u64_slot *slot = u64_map_insert(names, entry.st_value);
        if (!slot->pointer || is_plainer(name, slot->pointer))
            slot->pointer = (void *)name;
    }
}
