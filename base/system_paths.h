// Where a distribution installs its files, as opposed to what a user builds.
#pragma once

#include <stdbool.h>

bool path_is_system_library(const char *path);
bool path_is_system_program(const char *path);
