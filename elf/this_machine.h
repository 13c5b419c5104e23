// The EM_* value of the machine that we run on.
#pragma once

#include <elf.h>

#ifdef __aarch64__
#define THIS_MACHINE EM_AARCH64
#else
#define THIS_MACHINE EM_X86_64
#endif
