#include "collector/perf/kernel/find_vmlinux.h"

#include "elf/vmlinux.h"

#include <errno.h>
#include <sys/utsname.h>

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

struct error *vmlinux_find(struct vmlinux_search search, const char *build_id,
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
