// The pods of this node, from a file that holds the API server's list of them. Another program
// keeps that file fresh, so that we need no network.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>

struct pod_container {
    char *id, *image;
};

struct pod {
    char *uid; // as in the name of its cgroup, but with dashes
    char *namespace, *workload;
    string_list labels;
    VECTOR(struct pod_container) containers;
};

// Set `path`, which may be NULL, and zero the rest.
struct pods {
    const char *path;
    uint64_t edition;    // of the file that was read
    uint64_t written_at; // the list, in seconds since 1970; 0 if there is none
    VECTOR(struct pod) list;
};

// Reads the file if it has changed. After a failure the earlier list stands. A missing file is no
// failure, but an empty list.
MUST_USE struct error *pods_refresh(struct pods *pods);
void pods_deinit(struct pods *pods);

// The pod that a cgroup's path belongs to, or NULL.
const struct pod *pods_find(const struct pods *pods, const char *cgroup);
// Sets `namespace`, `workload` and `image` as far as they are known. Outside a pod, the workload is
// systemd's service.
void pods_label_cgroup(const struct pods *pods, const char *cgroup, string_list *labels);
