#include "collector/fleet/tree.h"

#include "aggregator/formats/piece.h"

#include <errno.h>

static bool has_extension(const char *path, const char *extension)
{
    return strcmp(strrchr(path, '.') ?: "", extension) == 0;
}

bool tree_is_compacted(const char *path)
{
    return has_extension(path, COMPACTED_EXTENSION);
}

// False if it is no directory.
static bool descend(struct tree_walk *walk, const char *path)
{
    DIR *entries = opendir(path);
    if (entries)
        vector_push(&walk->levels, (struct tree_level){xstrdup(path), entries});
    else if (errno == ENOTDIR)
        return false;
    else
        vector_push(&walk->unreadable, xasprintf("%s is left out: %s", path, strerror(errno)));
    return true;
}

static void ascend(struct tree_walk *walk)
{
    struct tree_level *level = &walk->levels.items[--walk->levels.count];
    closedir(level->entries);
    free(level->path);
}

static bool is_directory(const struct dirent *entry, const char *path)
{
    struct stat status;
    return entry->d_type == DT_DIR ||
           (entry->d_type == DT_UNKNOWN && lstat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

char *tree_next(struct tree_walk *walk)
{
    while (walk->levels.count || walk->next_root < walk->roots->count) {
        if (!walk->levels.count) {
            const char *root = walk->roots->items[walk->next_root++];
            if (!descend(walk, root))
                return xstrdup(root);
            continue;
        }
        const struct tree_level *level = &walk->levels.items[walk->levels.count - 1];
        const struct dirent *entry = readdir(level->entries);
        if (!entry)
            ascend(walk);
        if (!entry || entry->d_name[0] == '.')
            continue;
        struct stat status;
        AUTO_FREE char *path = xasprintf("%s/%s", level->path, entry->d_name);
        if (is_directory(entry, path))
            descend(walk, path);
        else if (has_extension(path, PIECE_EXTENSION) || tree_is_compacted(path))
            return TAKE(path);
        else if (entry->d_type == DT_LNK && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
            vector_push(
                &walk->unreadable,
                xasprintf("%s is left out: it is a link; give it as an input of its own", path));
    }
    return NULL;
}

void tree_walk_deinit(struct tree_walk *walk)
{
    while (walk->levels.count)
        ascend(walk);
    vector_free(&walk->levels);
    string_list_free(&walk->unreadable);
}

bool tree_has_pieces(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return piece_read_heading(path, &(struct piece_heading){0});
    AUTO(tree_walk_deinit)
    struct tree_walk walk = {.roots = &(string_list){(char **)&path, 1, 1}};
    AUTO_FREE char *first = tree_next(&walk);
    return first;
}
