// What the kernel offers to CO-RE programs. Nothing is loaded to find out.
#pragma once

#include <stdbool.h>

// Whether the kernel describes its own types, in a form that our libbpf reads.
bool bpf_support_has_kernel_types(void);
