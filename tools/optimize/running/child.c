#include "tools/optimize/running/child.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/task.h"
#include "collector/process/launch.h"
#include "tools/common/console.h"
#include "tools/optimize/running/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#define GRACE_NS (2 * NS_PER_SECOND) // between SIGTERM and SIGKILL

enum {
    LAST_LINES = 8,
    LAST_BYTES = 2000,
};

static sigset_t ending_signals, inherited_mask;
static struct rlimit inherited_descriptor_limit;
static int interruption;
static double orphans_cpu_seconds;

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// A shell that became us by exec may have had children, such as the tee that takes our messages.
// They stay with this process, which only passes on signals, and a new one does the work.
static void leave_inherited_children(void)
{
    pid_t worker = fork();
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        return;
    }
    if (worker < 0)
        exit(console_error(error_errno(errno, "cannot start a process")));
    sigset_t awaited = ending_signals;
    sigaddset(&awaited, SIGCHLD);
    int status;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        int signal = sigwaitinfo(&awaited, NULL);
        if (signal > 0 && signal != SIGCHLD)
            kill(worker, signal);
    }
    launch_exit_like(status);
}

void children_init(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&ending_signals, signals[i]);
    }
    sigset_t blocked = ending_signals;
    sigaddset(&blocked, SIGCHLD);
    // A write that fails is then an error, and leaves nothing half done.
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &inherited_mask);
    signal(SIGCHLD, SIG_DFL);
    getrlimit(RLIMIT_NOFILE, &inherited_descriptor_limit);
    if (has_children())
        leave_inherited_children();
    // Orphans then become our children, so that none escapes end_descendants().
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static double cpu_seconds_of(const struct rusage *usage)
{
    struct timeval time;
    timeradd(&usage->ru_utime, &usage->ru_stime, &time);
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void signal_descendants(int signal)
{
    AUTO_VECTOR pid_list all = {0};
    task_list_processes(&all);
    vector_each (pid, &all) {
        struct task_status status = {.parent = *pid};
        while (status.parent > 1 && status.parent != getpid() &&
               task_read_status((struct task_id){status.parent, status.parent}, &status))
            continue;
        if (status.parent == getpid() && *pid != getpid())
            kill(*pid, signal);
    }
}

static void end_descendants(void)
{
    signal_descendants(SIGTERM);
    signal_descendants(SIGCONT);
    uint64_t started_at = monotonic_ns(), waited = 0;
    struct rusage usage;
    // One that has become another user's cannot be killed, so the wait has an end.
    for (pid_t ended; (ended = wait4(-1, NULL, WNOHANG, &usage)) >= 0 && waited < 3 * GRACE_NS;) {
        if (ended) {
            orphans_cpu_seconds += cpu_seconds_of(&usage);
            continue;
        }
        waited = monotonic_ns() - started_at;
        if (waited > GRACE_NS)
            signal_descendants(SIGKILL);
        usleep(10000);
    }
}

double children_end_leftovers(void)
{
    if (has_children())
        end_descendants();
    double seconds = orphans_cpu_seconds;
    orphans_cpu_seconds = 0;
    return seconds;
}

struct error *children_check_interruption(void)
{
    int pending = sigtimedwait(&ending_signals, NULL, &(struct timespec){0});
    if (pending > 0)
        interruption = pending;
    if (!interruption)
        return NULL;
    end_descendants();
    return error_errno(EINTR, "stopped by a signal");
}

void children_pass_on_interruption(void)
{
    error_free(children_check_interruption());
    if (!interruption)
        return;
    raise(interruption);
    sigprocmask(SIG_UNBLOCK, &ending_signals, NULL);
}

static bool pin_to_last_cpu(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return false;
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
        CPU_CLR(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

static bool set_up(const struct child_plan *plan)
{
    const int descriptors[] = {plan->input, plan->output, plan->errors};
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < (int)COUNT_OF(descriptors); fd++) {
        if (null < 0 || dup2(descriptors[fd] < 0 ? null : descriptors[fd], fd) < 0)
            return false;
    }
    for (size_t i = 0; plan->environment && i < plan->environment->count; i++)
        putenv(plan->environment->items[i]);
    if ((plan->is_pinned && !pin_to_last_cpu()) || (plan->prepare && !plan->prepare(plan->context)))
        return false;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_NOFILE, &inherited_descriptor_limit);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    return true;
}

// Sends 0 when it is ready, and waits for a reply before it starts the program, so that only the
// program is timed. Any other number that it sends is an errno.
static _Noreturn void become(const struct child_plan *plan, int parent)
{
    int code = 0;
    if (set_up(plan) && write(parent, &code, sizeof code) > 0 && read(parent, &code, 1) > 0)
        execvp(plan->program ?: plan->argv[0], plan->argv);
    code = errno;
    _exit(write(parent, &code, sizeof code) > 0 ? 126 : 127);
}

struct error *child_start(struct child *child, const struct child_plan *plan)
{
    *child = (struct child){.mounts = -1};
    TRY(children_check_interruption());
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot start %s", plan->argv[0]);
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        become(plan, ends[1]);
    }
    int code = pid < 0 ? errno : 0;
    close(ends[1]);
    if (pid > 0 && read(ours, &code, sizeof code) > 0 && !code) {
        // The last process in a namespace takes it down as it exits, which would be timed too.
        AUTO_FREE char *path = xasprintf("/proc/%d/ns/mnt", pid);
        child->mounts = open(path, O_RDONLY | O_CLOEXEC);
        child->started_at = monotonic_ns();
        if (write(ours, "", 1) < 0 || read(ours, &code, sizeof code) < 0)
            code = errno;
    }
    if (!code) {
        child->pid = pid;
        return NULL;
    }
    cleanup_close(&child->mounts);
    return error_errno(code, "cannot run %s", plan->argv[0]);
}

// Returns how many of them ended.
static size_t reap(struct child *children, size_t count)
{
    size_t ended = 0;
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        struct child *child = children;
        while (child < children + count && child->pid != pid)
            child++;
        if (child == children + count) {
            orphans_cpu_seconds += cpu_seconds_of(&usage);
            continue;
        }
        child->pid = 0;
        child->status = status;
        child->wall_seconds = (double)(monotonic_ns() - child->started_at) / 1e9;
        child->cpu_seconds = cpu_seconds_of(&usage);
        ended++;
    }
    return ended;
}

struct error *children_wait(struct child *children, size_t count, double timeout_seconds)
{
    sigset_t awaited = ending_signals;
    sigaddset(&awaited, SIGCHLD);
    // Counted in ticks, so that time under Ctrl-Z is not held against the program.
    const double tick_seconds = 0.25;
    double waited = 0;
    for (size_t left = count; !interruption && (left -= reap(children, count));) {
        if (timeout_seconds && waited > timeout_seconds) {
            end_descendants();
            break;
        }
        struct timespec tick = timespec_of((uint64_t)(tick_seconds * 1e9));
        int signal = sigtimedwait(&awaited, NULL, &tick);
        if (signal < 0) {
            waited += tick_seconds;
            progress_tick();
        } else if (signal != SIGCHLD) {
            interruption = signal;
        }
    }
    for (struct child *child = children; child < children + count; child++) {
        child->timed_out = child->pid;
        child->pid = 0;
        cleanup_close(&child->mounts);
    }
    return children_check_interruption();
}

char *child_describe_end(const struct child *child)
{
    if (child->timed_out)
        return xstrdup("did not end in time");
    if (WIFSIGNALED(child->status))
        return xasprintf("was killed by SIG%s", sigabbrev_np(WTERMSIG(child->status)) ?: "RT");
    return xasprintf("exited with status %d", WEXITSTATUS(child->status));
}

void child_print_last_lines(const char *log)
{
    AUTO_CLOSE int fd = open(log, O_RDONLY | O_CLOEXEC);
    char text[LAST_BYTES + 1] = "";
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    size_t size = MIN((size_t)status.st_size, LAST_BYTES);
    if (!file_read_at(fd, (size_t)status.st_size - size, text, size))
        return;
    AUTO_VECTOR VECTOR(char *) lines = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            vector_push(&lines, line);
    }
    progress_clear();
    for (size_t i = lines.count - MIN(lines.count, LAST_LINES); i < lines.count; i++)
        console_detail("| %s", lines.items[i]);
}

struct error *child_run_tool(const char *title, char *const *argv, const string_list *environment,
                             const char *log)
{
    unlink(log);
    AUTO_CLOSE int fd = open(log, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(errno, "cannot write %s", log);
    struct child child;
    TRY(child_start(&child, &(struct child_plan){argv, .input = -1, .output = fd, .errors = fd,
                                                 .environment = environment}));
    TRY(children_wait(&child, 1, 0));
    if (!child.status)
        return NULL;
    child_print_last_lines(log);
    AUTO_FREE char *end = child_describe_end(&child);
    return error_new("%s %s", title, end);
}
