// How p2b-optimize tells the library of redirect.c which files to replace.
#pragma once

#include <stdio.h>
#include <sys/stat.h>

// How the name of each replacement starts.
#define COPY_PREFIX ".p2b-"

struct redirect_variable {
    char name[64];
};

// The environment variable whose value is the path of what replaces this file.
static inline struct redirect_variable redirect_variable_of(const struct stat *file)
{
    struct redirect_variable variable;
    snprintf(variable.name, sizeof variable.name, "P2B_REPLACE_%lx_%lx",
             (unsigned long)file->st_dev, (unsigned long)file->st_ino);
    return variable;
}
