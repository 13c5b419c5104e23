#include "aggregator/resolve/file_search.h"

#include "aggregator/model/build_id.h"
#include "aggregator/model/match.h"
#include "aggregator/resolve/debuginfod.h"
#include "base/clock.h"
#include "elf/debug_file.h"
#include "elf/sections.h"

#include <fts.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

struct indexed_file {
    char *path, *build_id;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void build_index(struct file_search *places)
{
    places->indexed = true;
    AUTO_VECTOR VECTOR(char *) roots = {0};
    vector_each (directory, places->search_directories)
        vector_push(&roots, *directory);
    vector_push(&roots, NULL);
    FTS *walk = roots.count > 1
                    ? fts_open(roots.items, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name)
                    : NULL;
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        AUTO(elf_image_cleanup) struct elf_image *image = NULL;
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            error_free(elf_image_open(entry->fts_path, &image));
        if (image && *image->build_id)
            vector_push(&places->index,
                        (struct indexed_file){TAKE(image->path), TAKE(image->build_id)});
    }
    fts_close(walk);
}

static bool has_symbols(const struct elf_image *image)
{
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(image->fd);
    struct elf_section section;
    return elf && elf_section_of_type(elf, SHT_SYMTAB, &section);
}

struct finds {
    const struct binary *recorded;
    uint64_t recorded_by;
    struct elf_image *code; // the best so far
    char *symbols;          // a file that has symbols but no code
    bool complete;
};

// A relinked file often reuses the old inode number, so the time and generation must fit too.
static bool is_same_inode(const struct finds *finds, const struct elf_image *image)
{
    const struct binary_id *id = &finds->recorded->id;
    if (*id->build_id || !binary_was_never_opened(finds->recorded) ||
        id->inode != image->status.st_ino || id->device != image->status.st_dev ||
        (finds->recorded_by && timespec_ns(image->status.st_mtim) > finds->recorded_by))
        return false;
    uint64_t recorded = binary_id_generation(id, image->path);
    long generation = 0;
    return !recorded || ioctl(image->fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (uint32_t)generation == (uint32_t)recorded;
}

// Takes over `path`, which may be NULL.
static void consider(struct finds *finds, char *path)
{
    AUTO_FREE char *owned = path;
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    if (path && !finds->complete)
        error_free(elf_image_open(path, &image));
    if (!image)
        return;
    const struct binary *recorded = finds->recorded;
    if (!elf_image_has_code(image)) {
        if (!finds->symbols && build_id_matches(recorded->id.build_id, image->build_id))
            finds->symbols = TAKE(owned);
    } else if (match_is_certain(recorded, image) || is_same_inode(finds, image)) {
        finds->complete = has_symbols(image);
        if (finds->code && !finds->complete)
            return;
        elf_image_close(finds->code);
        finds->code = TAKE(image);
    }
}

static void consider_caches(struct finds *finds, const struct file_search *places, const char *id)
{
    AUTO_FREE char *cache = getenv("PERF_BUILDID_DIR")
                                ? xstrdup(getenv("PERF_BUILDID_DIR"))
                                : xasprintf("%s/.debug", getenv("HOME") ?: "");
    static const char *const endings[] = {"/elf", "", "/debug", ".debug"};
    AUTO_VECTOR VECTOR(const char *) roots = {0};
    vector_push(&roots, cache);
    vector_each (directory, places->debug_directories)
        vector_push(&roots, *directory);
    vector_push(&roots, "/usr/lib/debug");
    vector_each (root, &roots) {
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            consider(finds, xasprintf("%s/.build-id/%.2s/%s%s", *root, id, id + 2, endings[i]));
    }
}

// The ID as recorded, and less any padding: IDs have 8, 16 or 20 bytes as a rule.
static void list_spellings(const char *id, string_list *spellings)
{
    for (size_t digits = 16; digits < strlen(id); digits += 16) {
        if (!id[digits + strspn(id + digits, "0")])
            vector_push(spellings, xstrndup(id, digits));
    }
    if (strlen(id) > 2)
        vector_push(spellings, xstrdup(id));
}

struct elf_image *file_search_find(struct file_search *places, const struct binary *recorded)
{
    struct finds finds = {.recorded = recorded, .recorded_by = places->recorded_by};
    vector_each (path, &recorded->paths)
        consider(&finds, xstrdup(*path));
    if (!finds.complete && !places->indexed)
        build_index(places);
    vector_each (file, &places->index) {
        if (build_id_matches(recorded->id.build_id, file->build_id))
            consider(&finds, xstrdup(file->path));
    }
    AUTO(string_list_free) string_list spellings = {0};
    list_spellings(recorded->id.build_id, &spellings);
    vector_each (id, &spellings)
        consider_caches(&finds, places, *id);
    vector_each (id, &spellings) {
        if (!finds.code)
            consider(&finds, debuginfod_fetch(*id, DEBUGINFOD_EXECUTABLE));
        if (!finds.complete && !finds.symbols && (finds.code || binary_is_kernel_code(recorded)))
            consider(&finds, debuginfod_fetch(*id, DEBUGINFOD_DEBUG_FILE));
    }
    if (finds.code) {
        finds.code->debug_path = TAKE(finds.symbols);
        finds.code->is_stand_in = true;
    }
    free(finds.symbols);
    return finds.code;
}

static const char *explain_absence(const struct binary *binary)
{
    if (binary->id.origin == ORIGIN_MODULE)
        return "a module can be named only while it is recorded";
    return *binary->id.build_id
               ? "no file with its build ID was found; give its place with --search"
               : "the input has no build ID for it, and the file is gone or has changed; name the "
                 "file that ran";
}

void file_search_find_all(struct file_search *places, struct profile *profile)
{
    profile_tidy(profile);
    AUTO_VECTOR VECTOR(struct binary *) recorded = {0};
    vector_each (binary, &profile->binaries)
        vector_push(&recorded, *binary);
    vector_each (slot, &recorded) {
        struct binary *binary = *slot, *adopted;
        if (binary->image)
            continue;
        AUTO(elf_image_cleanup)
        struct elf_image *image =
            binary->id.origin == ORIGIN_MODULE ? NULL : file_search_find(places, binary);
        AUTO_ERROR struct error *error = image ? match_adopt(profile, binary, image, &adopted)
                                               : error_new("%s", explain_absence(binary));
        if (error) {
            free(binary->problem);
            binary->problem = TAKE(error->message);
        }
    }
    profile_tidy(profile);
}

void file_search_deinit(struct file_search *places)
{
    vector_each (file, &places->index) {
        free(file->path);
        free(file->build_id);
    }
    vector_free(&places->index);
}
