#include "collector/lookahead/finding.h"

void finding_deinit(struct finding *finding)
{
    vector_each (piece, &finding->pieces) {
        vector_free(&piece->branches);
        vector_free(&piece->stack);
    }
    vector_free(&finding->pieces);
    layout_deinit(&finding->layout);
}
