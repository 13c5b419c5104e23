#include "collector/process/pods.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/labels.h"
#include "base/u64_map.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

enum {
    UID_LENGTH = 36
};

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static char *without_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name), cut = strlen(suffix) + 1;
    bool has_it = *suffix && length > cut && name[length - cut] == '-' &&
                  strcmp(name + length - cut + 1, suffix) == 0;
    return xstrndup(name, has_it ? length - cut : length);
}

// A Deployment's pods belong to a ReplicaSet that is named for the revision, and a CronJob's to a
// Job that is named for the minute.
static char *workload_of(const json_t *metadata)
{
    const json_t *owner = json_array_get(json_object_get(metadata, "ownerReferences"), 0);
    const char *name = text_of(owner, "name"), *kind = text_of(owner, "kind");
    if (!*name)
        return xstrdup(text_of(metadata, "name"));
    const char *last = strrchr(name, '-');
    if (strcmp(kind, "Job") == 0 && last && strlen(last + 1) >= 8 &&
        !last[1 + strspn(last + 1, "0123456789")])
        return without_suffix(name, last + 1);
    return without_suffix(name, text_of(json_object_get(metadata, "labels"), "pod-template-hash"));
}

// The pod's own name for an image stays the same on every node, where the runtime's may be a
// digest.
static void add_containers(struct pod *pod, const json_t *statuses, const json_t *specifications)
{
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const json_t *status = json_array_get(statuses, i);
        const char *id = strrchr(text_of(status, "containerID"), '/');
        for (size_t j = 0; id && id[1] && j < json_array_size(specifications); j++) {
            const json_t *container = json_array_get(specifications, j);
            if (strcmp(text_of(container, "name"), text_of(status, "name")) == 0)
                vector_push(
                    &pod->containers,
                    (struct pod_container){xstrdup(id + 1), xstrdup(text_of(container, "image"))});
        }
    }
}

static void add_pod(struct pods *pods, const json_t *item)
{
    const json_t *metadata = json_object_get(item, "metadata"),
                 *status = json_object_get(item, "status"), *spec = json_object_get(item, "spec");
    // Only the API server chooses this. A static pod's cgroup is named in an annotation instead,
    // but any pod could claim another's cgroup by that.
    const char *uid = text_of(metadata, "uid");
    if (strlen(uid) != UID_LENGTH)
        return;
    struct pod pod = {
        xstrdup(uid), xstrdup(text_of(metadata, "namespace")), workload_of(metadata), {0}, {0}};
    json_t *labels = json_object_get(metadata, "labels");
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        labels_set(&pod.labels, json_object_iter_key(at),
                   json_string_value(json_object_iter_value(at)));
    add_containers(&pod, json_object_get(status, "containerStatuses"),
                   json_object_get(spec, "containers"));
    add_containers(&pod, json_object_get(status, "initContainerStatuses"),
                   json_object_get(spec, "initContainers"));
    vector_push(&pods->list, pod);
}

struct error *pods_refresh(struct pods *pods)
{
    struct stat status = {0};
    if (!pods->path || (stat(pods->path, &status) < 0 && errno == ENOENT)) {
        pods_deinit(pods);
        pods->written_at = 0;
        return NULL;
    }
    uint64_t edition = hash_u64(timespec_ns(status.st_ctim)) + status.st_ino;
    if (edition == pods->edition)
        return NULL;
    pods->edition = edition;
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    TRY(error_prefix(file_read_whole(pods->path, &bytes, &size), "--pods: "));
    size_t mark = strncmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_auto_t *root = json_loadb(bytes + mark, size - mark, JSON_ALLOW_NUL, NULL);
    const json_t *items = json_object_get(root, "items");
    if (!json_is_array(items))
        return error_new("%s is no list of pods (%s); write it with kubectl get pods -A -o json",
                         pods->path, root ? "it has no items" : "it is not whole JSON");
    pods_deinit(pods);
    pods->edition = edition;
    pods->written_at = (uint64_t)status.st_ctime;
    for (size_t i = 0; i < json_array_size(items); i++)
        add_pod(pods, json_array_get(items, i));
    return NULL;
}

void pods_deinit(struct pods *pods)
{
    vector_each (pod, &pods->list) {
        free(pod->uid);
        free(pod->namespace);
        free(pod->workload);
        string_list_free(&pod->labels);
        vector_each (container, &pod->containers) {
            free(container->id);
            free(container->image);
        }
        vector_free(&pod->containers);
    }
    vector_free(&pods->list);
    pods->edition = 0;
}

// systemd's names have underscores for the dashes.
static bool starts_with_uid(const char *text, const char *uid)
{
    for (; *uid; text++, uid++) {
        if (*text != *uid && !(*text == '_' && *uid == '-'))
            return false;
    }
    return !isalnum((unsigned char)*text);
}

const struct pod *pods_find(const struct pods *pods, const char *cgroup)
{
    for (const char *at = cgroup; (at = strstr(at, "pod")); at++) {
        vector_each (pod, &pods->list) {
            if (starts_with_uid(at + strlen("pod"), pod->uid))
                return pod;
        }
    }
    return NULL;
}

void pods_label_cgroup(const struct pods *pods, const char *cgroup, string_list *labels)
{
    const struct pod *pod = pods_find(pods, cgroup);
    if (pod) {
        labels_set(labels, "namespace", pod->namespace);
        labels_set(labels, "workload", pod->workload);
        vector_each (container, &pod->containers) {
            if (strstr(cgroup, container->id))
                labels_set(labels, "image", container->image);
        }
        return;
    }
    AUTO_FREE char *copy = xstrdup(cgroup);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(strrchr(name, '.') ?: "", ".service") == 0)
            labels_set(labels, "workload", name);
    }
}
