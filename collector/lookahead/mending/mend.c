#include "collector/lookahead/mending/mend.h"

#include "collector/lookahead/mending/waits.h"

#include <errno.h>

// Left alone, the kernel restarts the call and keeps its deadline.
static enum mending mend_unseen(const struct stopped_call *stopped)
{
    if (!wait_may_trip_filter(stopped))
        return MENDING_NEEDLESS;
    struct thread_state state;
    struct system_call call;
    if (rerun_to_edge(stopped) && thread_state_read_general(&state, stopped->hold->task.thread) &&
        thread_state_system_call(&state, &call))
        wait_resume(&(struct stopped_call){stopped->hold, &state, &call});
    return MENDING_DONE;
}

enum mending call_mend(struct hold *hold, const struct thread_state *state,
                       const struct system_call *call)
{
    // Job control disturbs calls whether we are there or not.
    if (hold->state == HOLD_GROUP_STOP)
        return MENDING_NEEDLESS;
    const struct stopped_call stopped = {hold, state, call};
    if (call->result == RESTART_UNSEEN)
        return mend_unseen(&stopped);
    // To go on with the wrong descriptor would be far worse than an early return.
    if (call->is_doubtful)
        return call->result == -EINTR ? MENDING_FAILED : MENDING_NEEDLESS;
    if (call->result < 0)
        return wait_resume(&stopped);
    if (!thread_state_call_is_native(state))
        return MENDING_NEEDLESS;
    enum mending mending = transfer_finish(&stopped) ?: copy_finish(&stopped);
    if (mending == MENDING_NEEDLESS)
        mending = batch_finish(&stopped);
    return mending ?: completions_await(&stopped);
}
