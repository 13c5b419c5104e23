#include "collector/lookahead/capture.h"

#include "collector/lookahead/ptrace/priority.h"

void capture_release(struct capture *capture, struct hold *hold)
{
    capture->hold_lost |= hold->state == HOLD_RUNNING || !hold_end(hold);
    priority_restore();
}

void capture_deinit(struct capture *capture)
{
    vector_each (piece, &capture->pieces) {
        vector_free(&piece->branches);
        vector_free(&piece->stack);
    }
    vector_free(&capture->pieces);
    layout_deinit(&capture->layout);
}
