#include "collector/lookahead/finding.h"

#include "collector/lookahead/priority.h"

void finding_release(struct finding *finding, struct hold *hold)
{
    finding->hold_lost |= hold->state == HOLD_RUNNING || !hold_end(hold);
    if (finding->raised)
        priority_restore(finding->raised);
    finding->raised = 0;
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
