#include "collector/perf/kernel/kernel_code.h"

#include "base/file.h"
#include "base/text.h"
#include "base/u64_map.h"
#include "elf/name_image.h"
#include "elf/vmlinux.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/utsname.h>

enum {
    GENERATED_SIZE_LIMIT = 1 << 20, // kallsyms gives no sizes
};

static run_addr core_symbol(const struct kallsyms *kallsyms, const char *name)
{
    vector_each (symbol, &kallsyms->symbols) {
        if (!*symbol->owner && strcmp(symbol->name, name) == 0)
            return symbol->address;
    }
    return (run_addr){0};
}

static size_t first_from(const struct kallsyms *kallsyms, run_addr start)
{
    return vector_upper_bound(&kallsyms->symbols, address.v, start.v - 1);
}

static struct error *add_names(struct map_event *map, const struct kallsyms *kallsyms)
{
    AUTO_VECTOR code_name_list names = {0};
    for (size_t i = first_from(kallsyms, map->start); i < kallsyms->symbols.count; i++) {
        const struct kernel_symbol *symbol = &kallsyms->symbols.items[i];
        uint64_t offset = symbol->address.v - map->start.v;
        if (offset >= map->size)
            break;
        if (symbol->is_code)
            vector_push(&names, (struct code_name){offset, symbol->name, symbol->is_local});
    }
    struct elf_image *image = NULL;
    TRY(name_image_create(&names, map->size, map->origin, map->build_id, &image));
    map->image = image;
    return NULL;
}

static struct map_event module_map(const struct kernel_code *code, const struct kallsyms *kallsyms,
                                   const struct kernel_module *module)
{
    struct map_event map = {.start = module->start,
                            .size = module->size,
                            .path = xasprintf("%s.ko", module->name),
                            .build_id = kernel_build_id(code->root, module->name),
                            .generation = code->core.generation,
                            .origin = ORIGIN_MODULE};
    for (size_t i = first_from(kallsyms, map.start); i < kallsyms->symbols.count; i++) {
        const struct kernel_symbol *symbol = &kallsyms->symbols.items[i];
        if (!symbol->is_code || strcmp(symbol->owner, module->name) != 0) {
            map.size = MIN(map.size, symbol->address.v - map.start.v);
            break;
        }
    }
    error_free(add_names(&map, kallsyms));
    return map;
}

static bool is_generated(const struct kernel_symbol *symbol)
{
    return strcmp(symbol->owner, "bpf") == 0 || text_starts_with(symbol->owner, "__builtin__");
}

static void map_deinit(const struct map_event *map)
{
    free((char *)map->path);
    free((char *)map->build_id);
    elf_image_close((struct elf_image *)map->image);
}

static void clear_others(struct kernel_code *code)
{
    vector_each (map, &code->others)
        map_deinit(map);
    vector_free(&code->others);
}

static int by_start(const void *left, const void *right)
{
    const struct map_event *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v);
}

static void list_others(struct kernel_code *code, const struct kallsyms *kallsyms)
{
    clear_others(code);
    vector_each (module, &code->modules)
        vector_push(&code->others, module_map(code, kallsyms, module));
    vector_each (symbol, &kallsyms->symbols) {
        if (!is_generated(symbol))
            continue;
        const char *path = path_of_generated_code(strcmp(symbol->owner, "bpf") == 0, symbol->name);
        vector_push(&code->others,
                    (struct map_event){symbol->address, GENERATED_SIZE_LIMIT, .path = xstrdup(path),
                                       .build_id = xstrdup("")});
    }
    vector_sort(&code->others, by_start);
    for (size_t i = 1; i < code->others.count; i++) {
        struct map_event *lower = &code->others.items[i - 1];
        lower->size = MIN(lower->size, code->others.items[i].start.v - lower->start.v);
    }
}

static struct error *open_vmlinux(const char *path, const char *build_id, enum elf_origin origin,
                                  struct elf_image **result)
{
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    struct error *error = elf_image_open(path, &image);
    if (error && error->code == ENOEXEC)
        return error_append(error, "; give the uncompressed vmlinux, not a vmlinuz");
    TRY(error);
    if (!*build_id || strcmp(image->build_id, build_id) != 0)
        return error_new("%s has build ID %s and the running kernel has %s; give this kernel's "
                         "vmlinux, or leave the option out to use kallsyms",
                         path, *image->build_id ? image->build_id : "none",
                         *build_id ? build_id : "none");
    TRY(vmlinux_set_origin(image, origin));
    *result = TAKE(image);
    return NULL;
}

static void add_places_under(const char *directory, const char *build_id, const char *release,
                             string_list *paths)
{
    vector_push(paths, xasprintf("%s/.build-id/%.2s/%s.debug", directory, build_id, build_id + 2));
    vector_push(paths, xasprintf("%s/boot/vmlinux-%s", directory, release));
    vector_push(paths, xasprintf("%s/lib/modules/%s/vmlinux", directory, release));
    vector_push(paths, xasprintf("%s/lib/modules/%s/build/vmlinux", directory, release));
    vector_push(paths, xasprintf("%s/vmlinux-%s", directory, release));
    vector_push(paths, xasprintf("%s/vmlinux", directory));
}

// `*image` stays NULL if none is found. A given file that is another build is an error.
static struct error *find_vmlinux(struct vmlinux_search search, const char *build_id,
                                  enum elf_origin origin, struct elf_image **image)
{
    if (search.path)
        return error_prefix(open_vmlinux(search.path, build_id, origin, image), "--vmlinux: ");
    struct utsname system;
    if (!*build_id || uname(&system) < 0)
        return NULL;
    AUTO(string_list_free) string_list paths = {0};
    for (size_t i = 0; search.debug_directories && i < search.debug_directories->count; i++)
        add_places_under(search.debug_directories->items[i], build_id, system.release, &paths);
    add_places_under("/usr/lib/debug", build_id, system.release, &paths);
    add_places_under("", build_id, system.release, &paths);
    vector_push(&paths, xstrdup("vmlinux"));
    for (size_t i = 0; i < paths.count && !*image; i++)
        error_free(open_vmlinux(paths.items[i], build_id, origin, image));
    return NULL;
}

struct error *kernel_code_init(struct kernel_code *code, const char *root,
                               struct vmlinux_search search)
{
    *code = (struct kernel_code){.root = root};
    modules_read(&code->modules, root);
    AUTO(kallsyms_deinit) struct kallsyms kallsyms;
    TRY(kallsyms_read(&kallsyms, root));
    run_addr text = core_symbol(&kallsyms, "_text"), end = core_symbol(&kallsyms, "_etext");
    run_addr start = text.v ? text : core_symbol(&kallsyms, "_stext");
    if (!start.v || end.v <= start.v)
        return error_new("/proc/kallsyms does not say where the kernel's code starts and ends");
    // The version tells apart kernels that have no build ID.
    AUTO_FREE char *version = file_read_text("%s/proc/version", root);
    struct map_event *core = &code->core;
    *core = (struct map_event){.start = start,
                               .size = end.v - start.v,
                               .path = xstrdup(PATH_OF_KERNEL),
                               .build_id = kernel_build_id(root, NULL),
                               .generation = hash_text(version ?: ""),
                               .origin = text.v ? ORIGIN_TEXT : ORIGIN_STEXT};
    struct elf_image *vmlinux = NULL;
    TRY(find_vmlinux(search, core->build_id, core->origin, &vmlinux));
    core->image = vmlinux;
    if (!vmlinux)
        TRY(add_names(core, &kallsyms));
    list_others(code, &kallsyms);
    return NULL;
}

void kernel_code_deinit(struct kernel_code *code)
{
    map_deinit(&code->core);
    clear_others(code);
    vector_free(&code->modules);
}

void kernel_code_refresh(struct kernel_code *code)
{
    // Modules come first, so that a change during the slow read of kallsyms is noticed next time.
    code->modules.count = 0;
    modules_read(&code->modules, code->root);
    AUTO(kallsyms_deinit) struct kallsyms kallsyms;
    error_free(kallsyms_read(&kallsyms, code->root));
    list_others(code, &kallsyms);
}

static bool map_holds(const struct map_event *map, run_addr address)
{
    return address.v - map->start.v < map->size;
}

bool kernel_code_holds(const struct kernel_code *code, run_addr address)
{
    size_t after = vector_upper_bound(&code->others, start.v, address.v);
    return map_holds(&code->core, address) ||
           (after && map_holds(&code->others.items[after - 1], address));
}

void kernel_code_announce(const struct kernel_code *code, const struct event_sink *sink)
{
    event_emit(sink, &(struct event){.kind = EVENT_FORGET, .pid = KERNEL_PID});
    vector_each (map, &code->others)
        event_emit(sink, &(struct event){.kind = EVENT_MAP, .pid = KERNEL_PID, .map = *map});
    event_emit(sink, &(struct event){.kind = EVENT_MAP, .pid = KERNEL_PID, .map = code->core});
}
