// Reads a cgroup of either version, and those below it, through a descriptor of its directory.
#pragma once

#include "base/error.h"
#include "base/task.h"

MUST_USE struct error *cgroup_open(const char *path, int *directory);
// Appends the processes that our pid namespace can see.
void cgroup_list(int directory, pid_list *processes);
bool cgroup_is_populated(int directory);
// Its name, as a new string; NULL if the process is gone.
char *cgroup_of_process(pid_t pid);
