// The sources that are perf events and nothing more.
#pragma once

#include "collector/source/source.h"

// Branch stacks from LBR, AMD BRS or LbrExtV2, or Arm BRBE.
MUST_USE struct error *perf_source_open_branches(const struct source_options *options,
                                                 const struct target *target,
                                                 struct source **source);
// Instruction pointers, on cycles where there is a PMU and else on the CPU clock.
MUST_USE struct error *perf_source_open_plain(const struct source_options *options,
                                              const struct target *target, struct source **source);
// Instruction pointers on the CPU clock, so seldom that small rings will do. It loads no BPF.
MUST_USE struct error *perf_source_open_sparse(uint64_t period_ns, const struct target *target,
                                               struct source **source);
// Single branches, from Arm's Statistical Profiling Extension. The code of the error is ENODEV if
// the machine has none.
MUST_USE struct error *perf_source_open_spe(const struct source_options *options,
                                            const struct target *target, struct source **source);
