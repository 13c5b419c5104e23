#include "collector/perf/events/attach.h"

#include "base/clock.h"
#include "collector/perf/events/pmu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    // A target that keeps starting threads never settles, but by then new threads inherit events.
    ROUND_LIMIT = 8,
    SETTLING_NS = 5 * 1000 * 1000, // lets a clone() that began before we attached finish
};

// Half the descriptor limit is left for binaries and files in /proc.
static size_t descriptor_budget(void)
{
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / 2;
}

static struct error *make_room(struct attachment *attachment)
{
    struct keeper *keeper = NULL;
    if (attachment->tracing.count)
        return error_new(
            "SPE needs a descriptor for each thread on each CPU; raise ulimit -n, or use --cgroup");
    TRY(error_append(keeper_take(&attachment->events, &keeper), "; raise ulimit -n"));
    vector_push(&attachment->keepers, keeper);
    return NULL;
}

// `subject` is a thread or a cgroup, on any CPU.
static struct error *attach(struct attachment *attachment, const struct perf_host *host,
                            struct perf_subject subject, const ring_list *rings,
                            bool may_have_inherited)
{
    if (attachment->events.count && attachment->events.count + rings->count > descriptor_budget())
        TRY(make_room(attachment));
    vector_each (slot, rings) {
        struct perf_event_attr *attr = &attachment->attr;
        *attr = (*slot)->attr;
        attr->inherit = !subject.is_cgroup;
        attr->disabled = 0;
        subject.cpu = (*slot)->cpu;
        int fd = host->open(host, attr, subject);
        // A thread can have only one trace on each CPU.
        if (fd < 0 && errno == EBUSY && (*slot)->has_aux && may_have_inherited)
            continue;
        // The CPU is offline, or the cgroup is gone.
        if (fd < 0 && subject.is_cgroup && (errno == ENODEV || errno == ENOENT))
            continue;
        if (fd < 0)
            return errno == ESRCH ? NULL : perf_explain_refusal(host, attr, subject, errno);
        vector_push(&attachment->events, fd);
        if ((*slot)->has_aux)
            vector_push(&attachment->tracing, (struct attached_trace){fd, (*slot)->cpu});
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (*slot)->fd) < 0)
            return error_errno(errno, "cannot share a ring buffer between threads");
    }
    return NULL;
}

// The list is complete before any event is opened, so no thread of the first round has inherited.
static void list_new_threads(const struct target *target, struct u64_map *seen, pid_list *threads)
{
    AUTO_VECTOR pid_list all = {0};
    target_list_threads(target, &all);
    // Youngest first, as those may be gone soonest.
    while (all.count--) {
        if (!u64_map_insert(seen, (uint32_t)all.items[all.count])->count++)
            vector_push(threads, all.items[all.count]);
    }
}

static bool is_named(const struct target *target, pid_t thread)
{
    vector_each (process, &target->named) {
        if (process->pid == thread)
            return true;
    }
    return false;
}

struct error *attachment_add(struct attachment *attachment, const struct perf_host *host,
                             const struct target *target, const ring_list *rings)
{
    vector_each (directory, &target->cgroups)
        TRY(attach(attachment, host, (struct perf_subject){*directory, .is_cgroup = true}, rings,
                   false));
    if (target->kind == TARGET_CGROUPS)
        return NULL;
    AUTO(u64_map_clear) struct u64_map seen = {0};
    attachment->refused = 0;
    for (int round = 0, quiet = 0; round < ROUND_LIMIT && quiet < 2; round++) {
        AUTO_VECTOR pid_list threads = {0};
        if (quiet)
            nanosleep(&(struct timespec){.tv_nsec = SETTLING_NS}, NULL);
        list_new_threads(target, &seen, &threads);
        quiet = threads.count ? 0 : quiet + 1;
        vector_each (ring, rings)
            (*ring)->duplicates.possible |= round && threads.count;
        vector_each (thread, &threads) {
            AUTO_ERROR struct error *error =
                attach(attachment, host, (struct perf_subject){.task = *thread}, rings, round > 0);
            // A child may have become another user's, which would have ended its events anyway.
            if (error && (error->code != EACCES || is_named(target, *thread)))
                return TAKE(error);
            attachment->refused += error != NULL;
        }
    }
    return NULL;
}

void attachment_end(struct attachment *attachment)
{
    vector_each (fd, &attachment->events) {
        attachment->lost += perf_losses_of(*fd, &attachment->attr);
        close(*fd);
    }
    vector_free(&attachment->events);
    vector_free(&attachment->tracing);
    vector_each (keeper, &attachment->keepers)
        keeper_end(*keeper);
    vector_free(&attachment->keepers);
}
