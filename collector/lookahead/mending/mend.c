#include "collector/lookahead/mending/mend.h"

#include "collector/lookahead/mending/waits.h"

enum mending call_mend(struct hold *hold, const struct thread_state *state,
                       const struct system_call *call)
{
    // Job control disturbs calls whether we are there or not.
    if (hold->state == HOLD_GROUP_STOP)
        return MENDING_NEEDLESS;
    const struct stopped_call stopped = {hold, state, call};
    if (call->result < 0)
        return wait_resume(&stopped);
    if (!thread_state_call_is_native(state))
        return MENDING_NEEDLESS;
    enum mending mending = transfer_finish(&stopped) ?: copy_finish(&stopped);
    if (mending == MENDING_NEEDLESS)
        mending = batch_finish(&stopped);
    return mending ?: completions_await(&stopped);
}
