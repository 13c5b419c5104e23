#include "elf/debug_file.h"

#include "elf/sections.h"

#include <libgen.h>
#include <zlib.h>

static uint32_t file_checksum(int fd)
{
    unsigned char chunk[1 << 16];
    uLong checksum = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(fd, chunk, sizeof chunk, at)) > 0; at += got)
        checksum = crc32(checksum, chunk, (uInt)got);
    return (uint32_t)checksum;
}

static struct elf_image *open_if_matching(const char *path, const struct elf_image *image,
                                          uint32_t checksum)
{
    AUTO(elf_image_cleanup) struct elf_image *candidate = elf_image_try_open(path);
    if (!candidate || strcmp(candidate->build_id, image->build_id) != 0)
        return NULL;
    bool was_named = image->debug_path && strcmp(path, image->debug_path) == 0;
    if (!*image->build_id && !was_named && file_checksum(candidate->fd) != checksum)
        return NULL;
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(candidate->fd);
    struct elf_section symbols;
    return elf && elf_section_of_type(elf, SHT_SYMTAB, &symbols) ? TAKE(candidate) : NULL;
}

// The section holds a name, padding, and a checksum in its last four bytes.
static char *read_debug_link(const struct elf_image *image, uint32_t *checksum)
{
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    struct cursor in = elf_section_bytes(elf, ".gnu_debuglink");
    if (cursor_left(&in) <= sizeof *checksum)
        return NULL;
    size_t name_size = cursor_left(&in) - sizeof *checksum;
    memcpy(checksum, in.at + name_size, sizeof *checksum);
    return xstrndup((const char *)in.at, name_size);
}

struct elf_image *debug_file_find(const struct elf_image *image, const string_list *directories)
{
    AUTO_VECTOR VECTOR(const char *) roots = {0};
    for (size_t i = 0; directories && i < directories->count; i++)
        vector_push(&roots, directories->items[i]);
    vector_push(&roots, "/usr/lib/debug");
    // The process may have been in a container.
    const char *container = image->root ?: "";
    AUTO_FREE char *container_root = xasprintf("%s/usr/lib/debug", container);
    if (*container)
        vector_push(&roots, container_root);

    AUTO(string_list_free) string_list paths = {0};
    if (image->debug_path)
        vector_push(&paths, xstrdup(image->debug_path));
    const char *id = image->build_id;
    vector_each (root, &roots) {
        if (*id)
            vector_push(&paths, xasprintf("%s/.build-id/%.2s/%s.debug", *root, id, id + 2));
    }
    uint32_t checksum = 0;
    AUTO_FREE char *link = read_debug_link(image, &checksum);
    if (link) {
        AUTO_FREE char *path = xstrdup(image->path);
        const char *home = dirname(path);
        vector_push(&paths, xasprintf("%s/%s", home, link));
        vector_push(&paths, xasprintf("%s/.debug/%s", home, link));
        if (*container) {
            vector_push(&paths, xasprintf("%s%s/%s", container, home, link));
            vector_push(&paths, xasprintf("%s%s/.debug/%s", container, home, link));
        }
        vector_each (root, &roots)
            vector_push(&paths, xasprintf("%s/%s/%s", *root, home, link));
    }
    vector_each (path, &paths) {
        struct elf_image *found = open_if_matching(*path, image, checksum);
        if (found)
            return found;
    }
    return NULL;
}
