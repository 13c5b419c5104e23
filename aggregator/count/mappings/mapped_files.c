#include "aggregator/count/mappings/mapped_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/task.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

bool mapped_files_names_a_file(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(anonymous); i++) {
        if (text_starts_with(path, anonymous[i]))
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

// A place where the mapped file may be.
struct candidate {
    char *root, *path;
    bool foreign; // the path may lead to another file system, so compare the device too
};

// Overlayfs and btrfs report different devices in different places.
static bool may_be_on_device(int fd, const struct stat *status, uint64_t device)
{
    struct statfs system;
    return status->st_dev == device ||
           (fstatfs(fd, &system) == 0 &&
            (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC));
}

static bool is_mapped_inode(int fd, bool foreign, const struct map_event *map)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_ino != map->inode ||
        (foreign && !may_be_on_device(fd, &status, map->device)))
        return false;
    long generation = 0;
    if (map->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
        (uint32_t)generation != (uint32_t)map->generation)
        return false;
    // Both times must be later to show a change: mtime may be set ahead, and unlink moves ctime.
    return !map->wall_time || timespec_ns(status.st_mtim) <= map->wall_time ||
           timespec_ns(status.st_ctim) <= map->wall_time;
}

static struct error *open_candidate(const struct candidate *candidate, const char *path,
                                    const struct map_event *map, struct elf_image **result)
{
    AUTO_CLOSE int fd = -1;
    AUTO_FREE char *place = xasprintf("%s%s", candidate->root, candidate->path);
    TRY(file_open_regular(AT_FDCWD, place, &fd));
    if (*map->build_id || is_mapped_inode(fd, candidate->foreign, map)) {
        AUTO(elf_image_cleanup) struct elf_image *image = NULL;
        struct error *error = elf_image_adopt(take_fd(&fd), path, &image);
        if (error && !*map->build_id)
            return error;
        error_free(error);
        if (image && (!*map->build_id || strcmp(image->build_id, map->build_id) == 0)) {
            image->root = xstrdup(candidate->root);
            *result = TAKE(image);
            return NULL;
        }
    }
    return error_new("the file was replaced before it could be opened");
}

static struct error *open_mapped_file(const struct viewpoint *view, const char *path,
                                      const struct map_event *map, struct elf_image **image)
{
    // Each may fail: map_files needs privileges, and exe finds only the main program. The
    // ancestors' roots and our own serve when the process has exited.
    pid_t thread = task_alive_in(view->pid).thread;
    AUTO_VECTOR VECTOR(struct candidate) candidates = {0};
    vector_push(&candidates,
                (struct candidate){xasprintf("/proc/%d/root", thread), xstrdup(map->path), false});
    vector_push(&candidates,
                (struct candidate){xstrdup(""),
                                   xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
                                             map->start.v, map->start.v + map->size),
                                   false});
    vector_push(&candidates,
                (struct candidate){xstrdup(""), xasprintf("/proc/%d/exe", thread), true});
    for (size_t i = 0; i < COUNT_OF(view->ancestors) && view->ancestors[i]; i++)
        vector_push(&candidates, (struct candidate){xasprintf("/proc/%d/root", view->ancestors[i]),
                                                    xstrdup(path), true});
    vector_push(&candidates, (struct candidate){xstrdup(""), xstrdup(path), true});
    struct error *error = NULL;
    vector_each (candidate, &candidates) {
        if (!*image && !(error && error->code == ENOEXEC)) {
            error_free(error);
            error = open_candidate(candidate, path, map, image);
        }
        free(candidate->root);
        free(candidate->path);
    }
    return error;
}

struct elf_image *mapped_files_open(pid_t pid, const struct map_event *map)
{
    struct elf_image *image = NULL;
    AUTO_FREE char *path = without_deleted_mark(map->path);
    if (mapped_files_names_a_file(path))
        error_free(open_mapped_file(&(struct viewpoint){.pid = pid}, path, map, &image));
    return image;
}

static struct binary *unopened_binary(struct profile *profile, const char *path,
                                      const struct map_event *map, uint64_t tenant)
{
    struct binary_id id = {(char *)map->build_id, map->origin, .tenant = tenant};
    if (!*map->build_id) {
        id.device = map->device;
        id.inode = map->inode;
        binary_id_set_generation(&id, path, map->generation);
    }
    return profile_binary(profile, &id, path);
}

static uint64_t file_number(const struct elf_image *image)
{
    return hash_u64(hash_u64(image->status.st_dev) + image->status.st_ino);
}

// NULL if the file is not ELF.
static struct binary *identify(struct mapped_files *files, const struct viewpoint *view,
                               const struct map_event *map, uint64_t tenant, uint64_t *opened)
{
    *opened = 0;
    AUTO_FREE char *path = without_deleted_mark(map->path);
    if (!files->live)
        return unopened_binary(files->profile, path, map, tenant);
    struct elf_image *image = NULL;
    AUTO_ERROR struct error *error = open_mapped_file(view, path, map, &image);
    if (error && error->code == ENOEXEC)
        return NULL;
    if (error) {
        struct binary *binary = unopened_binary(files->profile, path, map, tenant);
        if (!binary->problem)
            binary->problem = TAKE(error->message);
        return binary;
    }
    *opened = file_number(image);
    struct binary_id id = binary_id_of(image);
    id.tenant = tenant;
    struct binary *binary = profile_binary(files->profile, &id, path);
    binary_offer_image(binary, image);
    return binary;
}

// Whether the cached binary still fits the event. Without a build ID, we must hold open the very
// file that was mapped, as only that keeps its inode number from being reused.
static bool is_unchanged(const struct binary *binary, const struct map_event *map, uint64_t opened)
{
    return binary && binary->image && !elf_image_overwritten(binary->image) &&
           (*map->build_id || file_number(binary->image) == opened);
}

static enum fate fate_outside_files(const char *path)
{
    static const struct {
        const char *path;
        enum fate fate;
    } special[] = {{"[vdso]", FATE_VDSO},
                   {PATH_OF_BPF_PROGRAM, FATE_BPF_PROGRAM},
                   {PATH_OF_TRAMPOLINE, FATE_TRAMPOLINE}};
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        if (strcmp(path, special[i].path) == 0)
            return special[i].fate;
    }
    return FATE_OUTSIDE_FILES;
}

static uint64_t tenant_of(struct tenancy tenancy, const struct viewpoint *view)
{
    uint64_t tenant = tenancy.tenant_of(tenancy.context, view->pid);
    for (size_t i = 0; !tenant && i < COUNT_OF(view->ancestors) && view->ancestors[i]; i++)
        tenant = tenancy.tenant_of(tenancy.context, view->ancestors[i]);
    return tenant;
}

struct mapping mapped_files_resolve(struct mapped_files *files, const struct viewpoint *view,
                                    const struct map_event *map)
{
    struct mapping mapping = {.start = map->start, .size = map->size, .offset = map->offset};
    if (map->origin) {
        mapping.binary = unopened_binary(files->profile, map->path, map, 0);
        if (map->image && !mapping.binary->image)
            mapping.binary->image = elf_image_copy(map->image);
        return mapping;
    }
    if (!mapped_files_names_a_file(map->path)) {
        mapping.fate = fate_outside_files(map->path);
        return mapping;
    }
    uint64_t tenant = files->tenancy.tenant_of ? tenant_of(files->tenancy, view) : 0;
    uint64_t key = tenant + hash_u64(hash_u64(hash_text(map->path) + map->device) + map->inode) +
                   hash_text(map->build_id);
    mapping.binary = u64_map_pointer(&files->known, key);
    uint64_t *opened = &u64_map_insert(&files->opened, key)->count;
    if (!is_unchanged(mapping.binary, map, *opened)) {
        mapping.binary = identify(files, view, map, tenant, opened);
        u64_map_insert(&files->known, key)->pointer = mapping.binary;
    }
    mapping.fate = mapping.binary ? FATE_USED : FATE_OUTSIDE_FILES;
    return mapping;
}

void mapped_files_keep_only(struct mapped_files *files, const struct u64_map *binaries)
{
    struct u64_map kept = {0};
    u64_map_each (slot, &files->known) {
        if (slot->pointer && u64_map_find(binaries, (uintptr_t)slot->pointer))
            u64_map_insert(&kept, slot->key)->pointer = slot->pointer;
        else
            u64_map_remove(&files->opened, slot->key);
    }
    u64_map_clear(&files->known);
    files->known = kept;
}

void mapped_files_deinit(struct mapped_files *files)
{
    u64_map_clear(&files->known);
    u64_map_clear(&files->opened);
}
