// Names the stubs of the procedure linkage table after the functions they lead to.
#pragma once

#include "elf/functions.h"

// Appends them, unsorted. x86-64 only: other machines' stubs stay unnamed.
void plt_add_functions(struct function_table *table);
