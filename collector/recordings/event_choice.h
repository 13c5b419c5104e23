// Chooses which of a recording's events to count. Different events cannot be added, so only one is
// taken, together with its twins on the other kinds of core.
#pragma once

#include "collector/recordings/perf_header.h"

// A new string, for a recording that gives no names.
char *event_usual_name(const struct perf_event_attr *attr);

// Whether `wanted` is the whole name, or the same less its PMU and modifiers.
bool event_is_called(const char *name, const char *wanted);
// Whether they are one event, perhaps on two kinds of core.
bool event_is_twin(const char *name, const char *other);

// Marks the events that are called `wanted`, or if that is NULL the most useful. Unless `plain`,
// branch stacks that are not a history of all taken branches are refused.
MUST_USE struct error *event_choose(struct perf_header *header, const char *wanted, bool plain);
