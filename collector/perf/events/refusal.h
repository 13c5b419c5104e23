// Explains why the kernel refused an event, and what would help.
#pragma once

#include "base/error.h"
#include "collector/perf/events/host.h"

// The error keeps `code`.
MUST_USE struct error *perf_explain_refusal(const struct perf_host *host,
                                            const struct perf_event_attr *attr,
                                            struct perf_subject subject, int code);
