#include "collector/perf/events/host.h"

#include "base/clock.h"
#include "base/file.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

static int open_event(const struct perf_host *host, const struct perf_event_attr *attr,
                      struct perf_subject subject)
{
    (void)host;
    struct perf_event_attr writable = *attr; // the kernel writes its own size back on E2BIG
    return (int)syscall(SYS_perf_event_open, &writable, subject.task, subject.cpu, -1,
                        PERF_FLAG_FD_CLOEXEC | (subject.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

static void set_enabled(const struct perf_host *host, int fd, bool enabled)
{
    (void)host;
    ioctl(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static int current_cpu(const struct perf_host *host)
{
    (void)host;
    return sched_getcpu();
}

// Older kernels use the feature without listing it in /proc/cpuinfo.
static bool freezes_lbr(const struct perf_host *host)
{
    (void)host;
#ifdef __x86_64__
    const unsigned monitoring_leaf = 0x80000022, lbr_and_pmc_freeze = 1 << 2;
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(monitoring_leaf, &eax, &ebx, &ecx, &edx) && eax & lbr_and_pmc_freeze;
#else
    return false;
#endif
}

static struct counter_reading read_counter(const struct perf_host *host)
{
    (void)host;
    struct counter_reading now = {0};
    // Retry if we were interrupted between reading the clock and the counter.
    for (int tries = 3; tries && (!now.time || monotonic_ns() - now.time > 5 * NS_PER_US);
         tries--) {
        now.time = monotonic_ns();
#ifdef __aarch64__
        __asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0"
                         : "=r"(now.ticks), "=r"(now.ticks_per_second));
#endif
    }
    return now;
}

const struct perf_host PERF_THIS_HOST = {"",          open_event,  set_enabled,
                                         current_cpu, freezes_lbr, read_counter};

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
    if (attr->read_format != READ_FORMAT_LOST || read(fd, &totals, sizeof totals) != sizeof totals)
        return 0;
    return totals.lost;
}
