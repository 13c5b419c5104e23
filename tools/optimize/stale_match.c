#include "tools/optimize/stale_match.h"

#include "base/file.h"
#include "base/text.h"
#include "base/u64_map.h"

struct profiled_function {
    uint64_t name, hash; // the first is a hash too
    double weight;       // its branches and calls, or its plain samples
};

typedef VECTOR(struct profiled_function) function_list;

// Without the file and number of a local function, or the number that LTO gave it. These may differ
// between builds, and llvm-bolt overlooks that.
static uint64_t hash_name(const char *value)
{
    value += strspn(value, " '\"");
    AUTO_FREE char *name = xstrndup(value, strcspn(value, "/('\""));
    static const char *const SUFFIXES[] = {".__uniq.", ".lto_priv.", ".constprop.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        char *suffix = strstr(name, SUFFIXES[i]);
        if (suffix)
            suffix[strlen(SUFFIXES[i])] = '\0';
    }
    return hash_text(name);
}

static double sum_of(const char *line, const char *key)
{
    double sum = 0;
    for (const char *at = line; (at = strstr(at, key)); at++)
        sum += strtod(at + strlen(key), NULL);
    return sum;
}

// llvm-bolt always lays its YAML out alike, so a function's own fields are known by their
// indentation.
static struct error *read_functions(const char *path, function_list *functions)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    TRY(file_read_whole(path, &text, &size));
    static const char NAME[] = "  - name:", HASH[] = "    hash:";
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts_with(line, NAME)) {
            vector_push(functions,
                        (struct profiled_function){.name = hash_name(line + strlen(NAME))});
            continue;
        }
        if (!functions->count)
            continue;
        struct profiled_function *function = &functions->items[functions->count - 1];
        if (text_starts_with(line, HASH))
            function->hash = strtoull(line + strlen(HASH), NULL, 0);
        function->weight += sum_of(line, " cnt:") + sum_of(line, " events:");
    }
    return NULL;
}

struct error *stale_match_measure(const char *given, const char *used, struct stale_match *match)
{
    AUTO_VECTOR function_list earlier = {0}, present = {0};
    TRY(read_functions(given, &earlier) ?: read_functions(used, &present));
    AUTO(u64_map_clear) struct u64_map names = {0}, bodies = {0};
    vector_each (function, &present) {
        u64_map_insert(&names, function->name);
        u64_map_insert(&bodies, function->name ^ function->hash);
    }
    double exact = 0, inferred = 0, all = 0;
    vector_each (function, &earlier) {
        all += function->weight;
        if (u64_map_find(&bodies, function->name ^ function->hash))
            exact += function->weight;
        else if (u64_map_find(&names, function->name))
            inferred += function->weight;
    }
    *match = all ? (struct stale_match){exact / all, inferred / all, (all - exact - inferred) / all}
                 : (struct stale_match){.lost = 1};
    return NULL;
}
