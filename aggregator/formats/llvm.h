// What the text and the binary form of LLVM's sample profile share.
#pragma once

#include "aggregator/formats/format.h"

// As `advise` in struct format.
void llvm_advise(struct next_step *step, const char *path, const struct binary_result *result);

// The bits of LLVM's ContextAttributeMask.
static inline unsigned llvm_attributes(const struct record *record)
{
    return (record->was_inlined ? 1U : 0) | (record->should_be_inlined ? 2U : 0) |
           (record->is_also_own ? 4U : 0);
}
