// The memory of a thread that we may trace.
#pragma once

#include "elf/address.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// False unless all `size` bytes were copied.
bool remote_read(pid_t thread, run_addr address, void *bytes, size_t size);
bool remote_write(pid_t thread, run_addr address, const void *bytes, size_t size);
