#include "tools/optimize/stale_match.h"

#include "base/file.h"
#include "base/text.h"
#include "base/u64_map.h"

struct profiled_function {
    uint64_t name, hash; // the first is a hash too
    double weight;       // its branches and calls
};

typedef VECTOR(struct profiled_function) function_list;

// Without the file and the number of a local function, which may differ between builds.
static uint64_t hash_name(const char *value)
{
    value += strspn(value, " '\"");
    AUTO_FREE char *name = xstrndup(value, strcspn(value, "/('\""));
    return hash_text(name);
}

// llvm-bolt always lays its YAML out alike, so a function's own fields are known by their
// indentation.
static struct error *read_functions(const char *path, function_list *functions)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    TRY(file_read_whole(path, &text, &size));
    static const char NAME[] = "  - name:", HASH[] = "    hash:", COUNT[] = " cnt:";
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
        for (const char *at = line; (at = strstr(at, COUNT)); at++)
            function->weight += strtod(at + strlen(COUNT), NULL);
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
                 : (struct stale_match){0};
    return NULL;
}
