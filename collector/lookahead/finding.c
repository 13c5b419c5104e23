#include "collector/lookahead/finding.h"

void finding_release(struct finding *finding, struct hold *hold)
{
    finding->hold_lost |= hold->state == HOLD_RUNNING || !hold_end(hold);
}

void finding_deinit(struct finding *finding)
{
    vector_each (piece, &finding->pieces) {
        vector_free(&piece->branches);
        vector_free(&piece->stack);
    }
    vector_free(&finding->pieces);
    layout_deinit(&finding->layout);
}
