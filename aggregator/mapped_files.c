#include "aggregator/mapped_files.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

static bool names_a_file(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(anonymous); i++) {
        if (strncmp(path, anonymous[i], strlen(anonymous[i])) == 0)
            return false;
    }
    return path[0] == '/';
}

static char *without_deleted_mark(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), mark_length = sizeof mark - 1;
    bool marked = length > mark_length && strcmp(path + length - mark_length, mark) == 0;
    return xstrndup(path, marked ? length - mark_length : length);
}

// Devices are not compared: overlayfs and btrfs report different ones in different places.
static bool is_mapped_inode(int fd, const struct map_event *map)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ino != map->inode)
        return false;
    long generation = 0;
    if (map->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
        (uint32_t)generation != (uint32_t)map->generation)
        return false;
    // Either time alone moves for harmless reasons: a date in the future, an unlink.
    return !map->wall_time || timespec_ns(status.st_mtim) <= map->wall_time ||
           timespec_ns(status.st_ctim) <= map->wall_time;
}

static struct error *open_candidate(const char *candidate, const char *path,
                                    const struct map_event *map, struct elf_image **result)
{
    AUTO_CLOSE int fd = -1;
    TRY(file_open_regular(AT_FDCWD, candidate, &fd));
    if (*map->build_id || is_mapped_inode(fd, map)) {
        AUTO(elf_image_cleanup) struct elf_image *image = NULL;
        struct error *error = elf_image_adopt(take_fd(&fd), path, &image);
        if (error && !*map->build_id)
            return error;
        error_free(error);
        if (image && (!*map->build_id || strcmp(image->build_id, map->build_id) == 0)) {
            *result = TAKE(image);
            return NULL;
        }
    }
    return error_new("the file was replaced before it could be opened");
}

static struct error *open_mapped_file(pid_t pid, const char *path, const struct map_event *map,
                                      struct elf_image **image)
{
    // map_files needs rights; exe serves a deleted main program; the plain path, a finished one.
    AUTO(string_list_free) string_list candidates = {0};
    vector_push(&candidates, xasprintf("/proc/%d/root%s", pid, map->path));
    vector_push(&candidates, xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map->start.v,
                                       map->start.v + map->size));
    vector_push(&candidates, xasprintf("/proc/%d/exe", pid));
    vector_push(&candidates, xstrdup(path));
    struct error *error = NULL;
    vector_each (candidate, &candidates) {
        error_free(error);
        error = open_candidate(*candidate, path, map, image);
        if (!error || error->code == ENOEXEC)
            break;
    }
    return error;
}

static struct binary *unopened_binary(struct profile *profile, const char *path,
                                      const struct map_event *map)
{
    struct binary_id id = {.build_id = (char *)map->build_id};
    if (!*map->build_id) {
        // The path and generation keep apart files that had one inode number in turn, or none.
        id.device = map->device;
        id.inode = map->inode;
        id.modified = hash_text(path) + map->generation;
    }
    return profile_binary(profile, &id, path);
}

// NULL if the file is not ELF.
static struct binary *identify(struct mapped_files *files, pid_t pid, const struct map_event *map)
{
    AUTO_FREE char *path = without_deleted_mark(map->path);
    if (!files->live)
        return unopened_binary(files->profile, path, map);
    struct elf_image *image = NULL;
    AUTO_ERROR struct error *error = open_mapped_file(pid, path, map, &image);
    if (error && error->code == ENOEXEC)
        return NULL;
    if (error) {
        struct binary *binary = unopened_binary(files->profile, path, map);
        if (!binary->problem)
            binary->problem = TAKE(error->message);
        return binary;
    }
    struct binary_id id = binary_id_of(image);
    struct binary *binary = profile_binary(files->profile, &id, path);
    binary_offer_image(binary, image);
    return binary;
}

static bool is_unchanged(const struct binary *binary, const struct map_event *map)
{
    // Without a build ID in the event, only the inode that we hold open can be vouched for.
    return binary && binary->image && !elf_image_overwritten(binary->image) &&
           (*map->build_id || binary->image->status.st_ino == map->inode);
}

struct mapping mapped_files_resolve(struct mapped_files *files, pid_t pid,
                                    const struct map_event *map)
{
    struct mapping mapping = {.start = map->start, .size = map->size, .offset = map->offset};
    if (!names_a_file(map->path)) {
        mapping.fate = strcmp(map->path, "[vdso]") == 0 ? FATE_VDSO : FATE_OUTSIDE_FILES;
        return mapping;
    }
    uint64_t key = hash_u64(hash_u64(hash_text(map->path) + map->device) + map->inode) +
                   hash_text(map->build_id);
    mapping.binary = u64_map_pointer(&files->known, key);
    if (!is_unchanged(mapping.binary, map)) {
        mapping.binary = identify(files, pid, map);
        u64_map_insert(&files->known, key)->pointer = mapping.binary;
    }
    mapping.fate = mapping.binary ? FATE_USED : FATE_OUTSIDE_FILES;
    return mapping;
}

void mapped_files_deinit(struct mapped_files *files)
{
    u64_map_clear(&files->known);
}
