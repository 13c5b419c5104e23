#include "elf/language.h"

#include <string.h>

// Older releases of rustc do not write this.
static bool is_signed_by_rustc(Elf *elf)
{
    static const char signature[] = "rustc version";
    struct cursor comment = elf_section_bytes(elf, ".comment");
    return !comment.failed &&
           memmem(comment.at, cursor_left(&comment), signature, strlen(signature));
}

// Rust's v0 mangling starts with _R. Its legacy mangling is C++'s, with a hash as the last part.
static bool is_mangled_by_rustc(const char *name)
{
    if (strncmp(name, "_R", 2) == 0)
        return true;
    for (const char *hash = name; (hash = strstr(hash, "17h"));) {
        hash += strlen("17h");
        if (strspn(hash, "0123456789abcdef") == 16 && hash[16] == 'E')
            return true;
    }
    return false;
}

static bool is_rust(Elf *elf, const symbol_list *symbols)
{
    size_t functions = 0, of_rust = 0;
    bool has_main = false;
    vector_each (symbol, symbols) {
        if (symbol->type != STT_FUNC)
            continue;
        // Only a main function in Rust brings in the generic std::rt::lang_start.
        if (strstr(symbol->name, "3std2rt10lang_start"))
            return true;
        functions++;
        of_rust += is_mangled_by_rustc(symbol->name);
        has_main |= strcmp(symbol->name, "main") == 0;
    }
    return functions ? !has_main && of_rust > functions / 2 : is_signed_by_rustc(elf);
}

enum language language_of(Elf *elf, const symbol_list *symbols)
{
    struct elf_section section;
    if (elf_section_named(elf, ".go.buildinfo", &section) ||
        elf_section_named(elf, ".gopclntab", &section))
        return LANGUAGE_GO;
    return is_rust(elf, symbols) ? LANGUAGE_RUST : LANGUAGE_OTHER;
}
