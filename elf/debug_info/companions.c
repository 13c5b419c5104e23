#include "elf/debug_info/companions.h"

#include <libgen.h>

// Takes over `path`. If the process ran in a container, adds the path under its root too.
static void add_path(const struct companions *companions, char *path, string_list *paths)
{
    vector_each (earlier, paths) {
        if (strcmp(*earlier, path) == 0) {
            free(path);
            return;
        }
    }
    vector_push(paths, path);
    const char *container = companions->image->root ?: "";
    if (*container && *path == '/')
        vector_push(paths, xasprintf("%s%s", container, path));
}

static void add_directories_of(const struct elf_image *file, string_list *directories)
{
    AUTO_FREE char *named = xstrdup(file->path), *real = realpath(file->path, NULL);
    vector_push(directories, xstrdup(dirname(named)));
    if (real)
        vector_push(directories, xstrdup(dirname(real)));
}

static void add_debug_directories(const struct companions *companions, string_list *directories)
{
    for (size_t i = 0; companions->debug_directories && i < companions->debug_directories->count;
         i++)
        vector_push(directories, xstrdup(companions->debug_directories->items[i]));
    vector_push(directories, xstrdup("/usr/lib/debug"));
}

void companions_by_name(const struct companions *companions, const char *name,
                        const char *build_directory, string_list *paths)
{
    AUTO_FREE char *stated =
        build_directory && *name != '/' ? xasprintf("%s/%s", build_directory, name) : xstrdup(name);
    add_path(companions, xstrdup(stated), paths);
    AUTO(string_list_free) string_list directories = {0};
    if (companions->debug_file)
        add_directories_of(companions->debug_file, &directories);
    add_directories_of(companions->image, &directories);
    add_debug_directories(companions, &directories);
    // The tree may have moved, or the files may have been gathered in one place.
    vector_each (directory, &directories) {
        for (const char *rest = stated; rest; rest = strchr(rest, '/')) {
            rest += strspn(rest, "/");
            add_path(companions, xasprintf("%s/%s", *directory, rest), paths);
        }
    }
}

void companions_by_id(const struct companions *companions, const char *id, const char *extension,
                      string_list *paths)
{
    AUTO(string_list_free) string_list directories = {0};
    add_debug_directories(companions, &directories);
    vector_each (directory, &directories) {
        if (*id)
            add_path(companions,
                     xasprintf("%s/.build-id/%.2s/%s%s", *directory, id, id + 2, extension), paths);
    }
}
