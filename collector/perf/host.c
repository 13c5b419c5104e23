#include "collector/perf/host.h"

#include "base/file.h"

#include <sys/syscall.h>
#include <unistd.h>

static int open_event(const struct perf_host *host, const struct perf_event_attr *attr,
                      struct perf_subject subject)
{
    (void)host;
    struct perf_event_attr writable = *attr; // the kernel writes its own size back on E2BIG
    return (int)syscall(SYS_perf_event_open, &writable, subject.task, subject.cpu, -1,
                        PERF_FLAG_FD_CLOEXEC | (subject.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

const struct perf_host PERF_THIS_HOST = {"", open_event};

long perf_host_paranoia(const struct perf_host *host)
{
    return file_read_number(2, "%s/proc/sys/kernel/perf_event_paranoid", host->root);
}

long perf_host_highest_rate(const struct perf_host *host)
{
    return file_read_number(100000, "%s/proc/sys/kernel/perf_event_max_sample_rate", host->root);
}

uint64_t perf_losses_of(int fd, const struct perf_event_attr *attr)
{
    struct {
        uint64_t value, lost;
    } totals;
    return attr->read_format == READ_FORMAT_LOST &&
                   read(fd, &totals, sizeof totals) == sizeof totals
               ? totals.lost
               : 0;
}
