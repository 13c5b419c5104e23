// The table of live sources, and the choice among them.
#pragma once

#include "collector/source/source.h"

// Sampling of a command starts with its exec, and of any other target by the first pump. Only
// SOURCE_AUTO falls back; the error for any other kind names one that works. `target` must outlive
// the source.
MUST_USE struct error *source_open(const struct source_options *options,
                                   const struct target *target, struct source **source);

const char *source_kind_name(enum source_kind kind);
// What it yields, in a few words.
const char *source_kind_description(enum source_kind kind);
MUST_USE struct error *source_kind_parse(const char *name, enum source_kind *kind);
