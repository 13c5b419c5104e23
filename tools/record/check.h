// p2b-record --check.
#pragma once

#include "collector/source/source.h"

// Prints on stdout what this machine and user can do. Each source is really opened, on a child that
// never runs. Returns whether the source in `options` would work.
bool check_machine(const struct source_options *options, bool as_json);
