// Which instructions may run on the real CPU.
#pragma once

#include "collector/lookahead/window/window.h"

#include <Zydis/Zydis.h>

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

enum permission {
    PERMISSION_DENIED,
    PERMISSION_SKIP, // it has no effect on what the thread computes
    // Its effects are confined to general, vector, mask and x87 registers, the arithmetic flags and
    // at most one explicit memory operand of up to 64 bytes.
    PERMISSION_RUN,
};

// On PERMISSION_DENIED, `end` says what to report. `memory` becomes the memory operand, or NULL.
enum permission allow_instruction(const struct decoded *decoded, const ZydisDecodedOperand **memory,
                                  enum window_end *end);
