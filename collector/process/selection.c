#include "collector/process/selection.h"

#include "base/file.h"
#include "base/labels.h"
#include "base/text.h"
#include "collector/process/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

// Under version 1, that is the hierarchy which perf events go by.
static char *hierarchy(void)
{
    return access(CGROUP_ROOT "/cgroup.procs", F_OK) == 0 ? CGROUP_ROOT : CGROUP_ROOT "/perf_event";
}

static FTS *walk_hierarchy(void)
{
    return fts_open((char *[]){hierarchy(), NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
}

static bool matches_pattern(const struct cgroup_selector *selector, const char *name)
{
    vector_each (given, &selector->patterns) {
        const char *pattern = *given;
        pattern += text_starts_with(pattern, hierarchy()) ? strlen(hierarchy()) : 0;
        pattern += strspn(pattern, "/");
        size_t length = strlen(pattern);
        AUTO_FREE char *bare = xstrndup(pattern, length - (length && pattern[length - 1] == '/'));
        // Only "/" names the root, though "*" would match its empty name.
        if (*name ? fnmatch(bare, name + 1, FNM_PATHNAME | FNM_NOESCAPE) == 0 : !*bare)
            return true;
    }
    return false;
}

static bool has_labelled_pod(const struct cgroup_selector *selector, const struct pods *pods,
                             const char *name)
{
    const struct pod *pod = selector->pod_labels.count ? pods_find(pods, name) : NULL;
    return pod && labels_match(&pod->labels, &selector->pod_labels);
}

void selector_apply(const struct cgroup_selector *selector, const struct pods *pods,
                    string_list *chosen)
{
    const char *root = hierarchy();
    FTS *walk = walk_hierarchy();
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *name = entry->fts_path + strlen(root);
        if (entry->fts_info != FTS_D ||
            !(matches_pattern(selector, name) || has_labelled_pod(selector, pods, name)))
            continue;
        fts_set(walk, entry, FTS_SKIP);
        AUTO_CLOSE int directory = open(entry->fts_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (directory >= 0 && cgroup_is_populated(directory))
            string_set_add(chosen, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
}

static bool holds_us(const char *directory)
{
    AUTO_FREE char *members = file_read_text("%s/cgroup.procs", directory);
    for (char *rest = members, *line; (line = strsep(&rest, "\n"));) {
        if (strtol(line, NULL, 10) == getpid())
            return true;
    }
    return false;
}

char *selector_find_namespace_root(void)
{
    AUTO_FREE char *own = cgroup_of_process(getpid());
    size_t below = own && strcmp(own, "/") != 0 ? strlen(own) : 0;
    char *root = NULL;
    FTS *walk = walk_hierarchy();
    for (FTSENT *entry; walk && !root && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_pathlen > below && holds_us(entry->fts_path))
            root = xstrndup(entry->fts_path, entry->fts_pathlen - below);
    }
    if (walk)
        fts_close(walk);
    return root ?: xstrdup(hierarchy());
}

char *selector_directory_of(const char *namespace_root, pid_t pid)
{
    AUTO_FREE char *name = cgroup_of_process(pid), *base = xstrdup(namespace_root);
    if (!name)
        return NULL;
    const char *rest = name;
    for (char *last; text_starts_with(rest, "/..") && (rest[3] == '/' || !rest[3]) &&
                     (last = strrchr(base, '/'));
         rest += strlen("/.."))
        *last = '\0';
    return xasprintf("%s%s", base, rest);
}
