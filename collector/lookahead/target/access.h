// Finds out beforehand whether we may hold the threads of a target.
#pragma once

#include "collector/process/target.h"

// Only a command, which has not started yet, is stopped to find out.
MUST_USE struct error *access_check(const struct target *target);
