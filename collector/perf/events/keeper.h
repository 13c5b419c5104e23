// Keeps more files open than RLIMIT_NOFILE allows, which limits each descriptor table and not the
// process. A keeper is a sleeping thread with a table of its own.
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(int) descriptor_list;

struct keeper;

// Closes the descriptors here and empties the list. Their files stay open until keeper_end(), and
// so does every other file that is open now.
MUST_USE struct error *keeper_take(descriptor_list *descriptors, struct keeper **keeper);
void keeper_end(struct keeper *keeper);
