// LLVM's sample profile, as text.
#pragma once

#include "aggregator/resolve/compilers/records.h"

#include <stdio.h>

void llvm_text_write(FILE *out, const struct source_profile *profile);
