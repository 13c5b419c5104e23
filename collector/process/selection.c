#include "collector/process/selection.h"

#include "base/labels.h"
#include "base/text.h"
#include "collector/process/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

static bool matches_pattern(const struct cgroup_selector *selector, const char *name)
{
    vector_each (given, &selector->patterns) {
        const char *pattern = *given;
        pattern += text_starts_with(pattern, CGROUP_ROOT "/") ? strlen(CGROUP_ROOT) : 0;
        pattern += strspn(pattern, "/");
        AUTO_FREE char *bare =
            xstrndup(pattern, strlen(pattern) - (*pattern && strchr(pattern, 0)[-1] == '/'));
        if (fnmatch(bare, name + strspn(name, "/"), FNM_PATHNAME | FNM_NOESCAPE) == 0)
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
    // Under version 1, that is the hierarchy which perf events go by.
    char *root =
        access(CGROUP_ROOT "/cgroup.procs", F_OK) == 0 ? CGROUP_ROOT : CGROUP_ROOT "/perf_event";
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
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
