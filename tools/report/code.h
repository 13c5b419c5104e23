// Decides whose code the report shows, and reads it while the binary is open.
#pragma once

#include "tools/report/study.h"
#include "tools/report/view.h"

// Gives a listing to each function that --function may choose. If the binary `matters`, it also
// adds "hottest_lines" to its row, and for the page gives its hottest functions packed listings.
// The functions must be ranked.
void code_add(struct study *study, const struct view_options *options, bool matters);
