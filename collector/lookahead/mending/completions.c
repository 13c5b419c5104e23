// io_getevents and io_uring_enter that returned with fewer completions than they wait for.
#include "base/clock.h"
#include "base/file.h"
#include "collector/lookahead/mending/buffers.h"
#include "collector/lookahead/mending/waits.h"

#include <linux/aio_abi.h>
#include <sys/syscall.h>

// Of io_uring_enter.
enum {
    RING_WAITS = 1 << 0,
    RING_IS_REGISTERED = 1 << 4,
};

static enum mending finish_events(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    const uint64_t *arguments = call->arguments;
    uint64_t done = (uint64_t)call->result;
    if (done >= arguments[1])
        return MENDING_NEEDLESS;
    uint64_t timeout = remote_read_timeout(stopped->hold->task.thread, (run_addr){arguments[4]});
    if (!timeout || (timeout != UINT64_MAX && !may_be_disturbed(stopped)))
        return MENDING_NEEDLESS;
    uint64_t deadline = call_deadline(call, timeout);
    struct system_call again = *call;
    enum rerun_end end;
    bool goes_on;
    do {
        again.arguments[1] = arguments[1] - done;
        again.arguments[2] = arguments[2] - done;
        again.arguments[3] = arguments[3] + done * sizeof(struct io_event);
        end = rerun(stopped, &again, deadline);
        goes_on = end == RERUN_RETURNED && again.result > 0;
        done += goes_on ? (uint64_t)again.result : 0;
        rerun_conclude(stopped, (long)done);
    } while (goes_on && done < arguments[1]);
    return mending_after(end);
}

// A completed timeout request ends the wait too.
static bool ring_still_waits(const struct stopped_call *stopped)
{
    struct task_id task = stopped->hold->task;
    const uint64_t *arguments = stopped->call->arguments;
    AUTO_FREE char *text =
        file_read_text(TASK_PATH "/fdinfo/%d", task.process, task.thread, (int)arguments[0]);
    const char *head = text ? strstr(text, "\nCqHead:") : NULL;
    const char *tail = text ? strstr(text, "\nCqTail:") : NULL;
    if (!head || !tail || strstr(text, "res:-62,"))
        return false;
    size_t label = strlen("\nCqHead:");
    uint32_t ready = (uint32_t)(strtoul(tail + label, NULL, 10) - strtoul(head + label, NULL, 10));
    return ready < (uint32_t)arguments[2];
}

// Once io_uring_enter has submitted or found anything, its result hides an interrupted wait.
static enum mending finish_ring_wait(const struct stopped_call *stopped)
{
    struct system_call again = *stopped->call;
    bool submitted_all = (uint64_t)again.result == (uint32_t)again.arguments[1];
    if ((again.arguments[3] & (RING_WAITS | RING_IS_REGISTERED)) != RING_WAITS || !submitted_all ||
        !may_be_disturbed(stopped) || !ring_still_waits(stopped))
        return MENDING_NEEDLESS;
    uint64_t deadline = call_deadline(&again, ring_timeout(stopped));
    again.arguments[1] = 0;
    enum rerun_end end;
    do {
        end = rerun(stopped, &again, deadline);
        rerun_conclude(stopped, stopped->call->result);
    } while (end == RERUN_RETURNED && !again.result && monotonic_ns() < deadline &&
             has_queued_signal(stopped->hold) && ring_still_waits(stopped));
    return mending_after(end);
}

enum mending completions_await(const struct stopped_call *stopped)
{
    const struct system_call *call = stopped->call;
    if (call->number == SYS_io_getevents || call->number == SYS_io_pgetevents)
        return call->result ? finish_events(stopped) : MENDING_NEEDLESS;
    return call->number == SYS_io_uring_enter ? finish_ring_wait(stopped) : MENDING_NEEDLESS;
}
