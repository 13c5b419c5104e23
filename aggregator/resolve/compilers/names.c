#include "aggregator/resolve/compilers/names.h"

#include "aggregator/resolve/compilers/gcc_version.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

// Each list ends with NULL. A number follows a suffix that ends in a dot.
#define COROUTINE_PARTS ".resume", ".destroy", ".cleanup"
static const char *const LLVM_SUFFIXES[] = {
    COROUTINE_PARTS, ".noalloc", ".llvm.", ".part.", ".specialized.", ".memprof.", NULL,
};
static const char *const GCC_SUFFIXES[] = {
    ".isra.", ".constprop.", ".part.", ".lto_priv.", ".cold", ".cold.", ".localalias", NULL,
};

static size_t without_suffix(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix), end = length;
    while (suffix[size - 1] == '.' && end && isdigit((unsigned char)name[end - 1]))
        end--;
    return end > size && memcmp(name + end - size, suffix, size) == 0 ? end - size : length;
}

// A clone may be cloned again, so they come in any order.
static size_t without_suffixes(const char *name, const char *const *suffixes)
{
    size_t length = strlen(name), before;
    do {
        before = length;
        for (const char *const *suffix = suffixes; *suffix; suffix++)
            length = without_suffix(name, length, *suffix);
    } while (length < before);
    return length;
}

size_t name_length_for_llvm(const char *name)
{
    return without_suffixes(name, LLVM_SUFFIXES);
}

size_t name_length_for_gcc(const char *name, unsigned gcc_version)
{
    if (gcc_version >= GCC_KEEPS_EARLY_SUFFIXES)
        return without_suffixes(name, GCC_SUFFIXES);
    // Older GCC cuts names at the first dot as it reads, and keeps only the last of any duplicates.
    return strcspn(name, ".") ?: strlen(name);
}

size_t symbol_length_for_gcc(const char *symbol, unsigned gcc_version)
{
    bool is_outlined_early = strstr(symbol, ".Frame.") || strstr(symbol, "._omp_");
    return is_outlined_early ? name_length_for_gcc(symbol, gcc_version) : strcspn(symbol, ".");
}

bool name_is_lost_on_rustc(const char *name)
{
    return text_starts_with(name, "_ZN") && strchr(name, '$') && strstr(name, "..");
}

size_t name_length_for_clang_outlined(const char *name)
{
    // clang looks up .__uniq. and await wrapper names whole. Legacy Rust names must stay whole too,
    // as unrelated functions agree up to their first dot.
    if (strstr(name, ".__uniq.") || strstr(name, ".__await_suspend_wrapper__") ||
        name_is_lost_on_rustc(name))
        return strlen(name);
    return strcspn(name, ".") ?: strlen(name);
}

bool name_is_of_coroutine_part(const char *name)
{
    static const char *const suffixes[] = {COROUTINE_PARTS, NULL};
    return without_suffixes(name, suffixes) < strlen(name);
}
