#include "elf/image.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/u64_map.h"
#include "elf/sections.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static char *build_id_in(Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t name_at, value_at;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &value_at));) {
        const char *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp(bytes + name_at, "GNU", sizeof "GNU") == 0)
            return text_hex(bytes + value_at, note.n_descsz);
    }
    return NULL;
}

// Note sections serve where the program headers do not: some debug files keep stale ones.
static char *build_id_from_sections(Elf *elf)
{
    for (struct elf_section section = {0}; elf_section_next(elf, &section);) {
        char *id =
            section.header.sh_type == SHT_NOTE ? build_id_in(elf_section_data(&section)) : NULL;
        if (id)
            return id;
    }
    return xstrdup("");
}

static struct error *read_headers(struct elf_image *image, Elf *elf)
{
    GElf_Ehdr header;
    size_t count;
    if (!gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) != 0)
        return error_new("%s has damaged ELF headers: %s", image->path, elf_errmsg(-1));
    // libelf would treat a truncated file as having no sections, and so as stripped.
    uint64_t size = (uint64_t)image->status.st_size;
    if (header.e_shoff > size ||
        (uint64_t)header.e_shnum * header.e_shentsize > size - header.e_shoff)
        return error_new("%s is cut short; copy or build it again", image->path);
    image->machine = header.e_machine;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr entry;
        if (!gelf_getphdr(elf, (int)i, &entry))
            return error_new("%s has damaged program headers: %s", image->path, elf_errmsg(-1));
        if (entry.p_type == PT_LOAD)
            vector_push(&image->segments, (struct elf_segment){{entry.p_offset},
                                                               {entry.p_vaddr},
                                                               entry.p_filesz,
                                                               entry.p_flags & PF_X});
        if (entry.p_type == PT_NOTE && !image->build_id)
            image->build_id =
                build_id_in(elf_getdata_rawchunk(elf, (int64_t)entry.p_offset, entry.p_filesz,
                                                 entry.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
    }
    if (!image->build_id)
        image->build_id = build_id_from_sections(elf);
    return NULL;
}

struct error *elf_image_adopt(int fd, const char *path, struct elf_image **image)
{
    AUTO(elf_image_cleanup) struct elf_image *opened = xcalloc(1, sizeof *opened);
    opened->fd = fd;
    opened->path = xstrdup(path);
    if (fstat(fd, &opened->status) < 0)
        return error_errno(errno, "cannot examine %s", path);
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(fd);
    if (!elf) {
        struct error *error = error_new("%s is not an ELF file", path);
        error->code = ENOEXEC;
        return error;
    }
    TRY(read_headers(opened, elf));
    *image = TAKE(opened);
    return NULL;
}

struct error *elf_image_open(const char *path, struct elf_image **image)
{
    int fd = -1;
    TRY(file_open_regular(AT_FDCWD, path, &fd));
    return elf_image_adopt(fd, path, image);
}

struct elf_image *elf_image_try_open(const char *path)
{
    struct elf_image *image = NULL;
    error_free(elf_image_open(path, &image));
    return image;
}

struct elf_image *elf_image_copy(const struct elf_image *image)
{
    int fd = fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return NULL;
    struct elf_image *copy = xcalloc(1, sizeof *copy);
    *copy = *image;
    copy->fd = fd;
    copy->path = xstrdup(image->path);
    copy->root = image->root ? xstrdup(image->root) : NULL;
    copy->debug_path = image->debug_path ? xstrdup(image->debug_path) : NULL;
    copy->package_path = image->package_path ? xstrdup(image->package_path) : NULL;
    copy->build_id = xstrdup(image->build_id);
    memset(&copy->segments, 0, sizeof copy->segments);
    vector_each (segment, &image->segments)
        vector_push(&copy->segments, *segment);
    return copy;
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    close(image->fd);
    free(image->path);
    free(image->root);
    free(image->debug_path);
    free(image->package_path);
    free(image->build_id);
    vector_free(&image->segments);
    free(image);
}

bool elf_image_link_address(const struct elf_image *image, file_off offset, link_addr *address)
{
    if (image->origin) {
        address->v = image->origin_address.v + offset.v;
        return true;
    }
    vector_each (segment, &image->segments) {
        uint64_t into = offset.v - segment->offset.v;
        if (segment->executable && into < segment->size) {
            address->v = segment->address.v + into;
            return true;
        }
    }
    return false;
}

void elf_image_file_offset(const struct elf_image *image, link_addr address, file_off *offset)
{
    vector_each (segment, &image->segments) {
        uint64_t into = address.v - segment->address.v;
        if (segment->executable && into < segment->size)
            offset->v =
                image->origin ? address.v - image->origin_address.v : segment->offset.v + into;
    }
}

bool elf_image_has_code(const struct elf_image *image)
{
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    for (struct elf_section section = {0}; elf && elf_section_next(elf, &section);) {
        if (elf_section_is_code(&section.header) && section.header.sh_size)
            return section.header.sh_type != SHT_NOBITS;
    }
    return image->segments.count;
}

bool elf_image_is_kernel(const struct elf_image *image)
{
    vector_each (segment, &image->segments) {
        if (segment->executable && segment->address.v >> 63)
            return true;
    }
    return false;
}

bool elf_image_read(const struct elf_image *image, link_addr address, void *bytes, size_t size)
{
    vector_each (segment, &image->segments) {
        uint64_t into = address.v - segment->address.v;
        if (into < segment->size && size <= segment->size - into)
            return file_read_at(image->fd, segment->offset.v + into, bytes, size);
    }
    return false;
}

uint64_t elf_image_layout(const struct elf_image *image)
{
    uint64_t hash = 1;
    vector_each (segment, &image->segments) {
        if (segment->executable)
            hash = hash_u64(hash_u64(hash_u64(hash + segment->offset.v) + segment->address.v) +
                            segment->size);
    }
    return hash;
}

static bool is_unchanged(const struct elf_image *image, const struct stat *then)
{
    struct stat now;
    return fstat(image->fd, &now) == 0 && now.st_size == then->st_size &&
           timespec_ns(now.st_mtim) == timespec_ns(then->st_mtim);
}

struct error *elf_image_check_unchanged(const struct elf_image *image, const struct stat *then)
{
    return is_unchanged(image, then) ? NULL : error_new("%s " CHANGED_WHILE_READ, image->path);
}

bool elf_image_overwritten(const struct elf_image *image)
{
    if (is_unchanged(image, &image->status))
        return false;
    AUTO(elf_image_cleanup) struct elf_image *current = NULL;
    AUTO_ERROR struct error *error =
        elf_image_adopt(fcntl(image->fd, F_DUPFD_CLOEXEC, 0), image->path, &current);
    return error || !*image->build_id || strcmp(current->build_id, image->build_id) != 0 ||
           elf_image_layout(current) != elf_image_layout(image);
}
