// Takes a few plain samples as a control for look-ahead's profile. The control tracks mappings
// itself, so it also sees processes that look-ahead never caught. Its samples add to no total.
#pragma once

#include "aggregator/model/profile.h"
#include "collector/process/target.h"

struct control;

// NULL where perf events are denied or would cost too much. The other functions then do nothing.
// Sampling starts as in source_open(), and `overhead_percent` is as in its options. `target` must
// outlive the control.
struct control *control_open(const struct target *target, double overhead_percent,
                             bool starts_dense);
void control_close(struct control *control);

// Call it some ten times a second. It may take some milliseconds to attach.
void control_tend(struct control *control);
void control_stop(struct control *control);
// Moves the samples so far to those binaries of `profile` that have traces. The others wait.
void control_hand_in(struct control *control, struct profile *profile);
size_t control_bytes(const struct control *control);
