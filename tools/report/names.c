#include "tools/report/names.h"

#include "aggregator/formats/json.h"
#include "elf/demangle.h"

#include <fnmatch.h>

#define PLT_SUFFIX "@PLT"

void names_add_exported(struct binary_view *binary, const struct function_table *table)
{
    vector_each (function, &table->functions) {
        if (!function->exported_name)
            continue;
        AUTO_FREE char *symbol = function_bolt_name(table, function);
        struct u64_slot *slot = u64_map_insert(&binary->exported, hash_text(symbol));
        slot->pointer = slot->pointer ?: xstrdup(function->exported_name);
    }
}

// Go's names have slashes of their own, so a source file is known by how it looks.
static bool ends_in_source_file(const char *name)
{
    static const char files[] =
        "*/@(*.@(c|cc|cp|cpp|cxx|c++|C|cu|m|mm|s|S|asm|o|rs|f|f90|F90)|*-cgu.*|<*>)";
    bool is_mangled = strncmp(name, "_Z", 2) == 0 || strncmp(name, "_R", 2) == 0;
    return is_mangled || fnmatch(files, name, FNM_EXTMATCH) == 0;
}

// BOLT calls a local function NAME/1, or NAME/FILE/1.
static void cut_numbering(char *name)
{
    char *slash = strrchr(name, '/');
    if (!slash || !slash[1] || slash[1 + strspn(slash + 1, "0123456789")])
        return;
    *slash = '\0';
    if (ends_in_source_file(name))
        name[strcspn(name, "/")] = '\0';
}

char *names_unnumbered(const char *symbol)
{
    size_t length = strlen(symbol), suffix = strlen(PLT_SUFFIX);
    bool is_stub = length > suffix && strcmp(symbol + length - suffix, PLT_SUFFIX) == 0;
    AUTO_FREE char *name = xstrndup(symbol, is_stub ? length - suffix : length);
    cut_numbering(name);
    return xasprintf("%s%s", name, is_stub ? PLT_SUFFIX : "");
}

char *names_bare(const struct binary_view *binary, const char *symbol)
{
    const char *exported = u64_map_pointer(&binary->exported, hash_text(symbol));
    return exported ? xstrdup(exported) : names_unnumbered(symbol);
}

json_t *names_shown(const struct binary_view *binary, const char *symbol)
{
    AUTO_FREE char *bare = names_bare(binary, symbol);
    // A version, or the mark of a stub, follows the mangled name.
    size_t length = strcspn(bare, "@");
    AUTO_FREE char *mangled = xstrndup(bare, length);
    AUTO_FREE char *plain = demangle(mangled);
    AUTO_FREE char *name = xasprintf("%s%s", plain, bare + length);
    return json_text(name);
}
