#include "collector/lookahead/capture.h"

#include "collector/lookahead/priority.h"

void capture_release(struct capture *capture, struct hold *hold)
{
    capture->hold_lost |= hold->state == HOLD_RUNNING || !hold_end(hold);
    if (capture->raised)
        priority_restore(capture->raised);
    capture->raised = 0;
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
