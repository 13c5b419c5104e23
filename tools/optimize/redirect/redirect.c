// An LD_AUDIT library that has the dynamic loader take other files in place of a program and its
// libraries. It serves where mount namespaces are denied, as in most containers.
#include "tools/optimize/redirect/redirect.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char *replacement_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? getenv(redirect_variable_of(&file).name) : NULL;
}

// None of the program's own code has run yet, so it can start over as the other file.
__attribute__((constructor)) static void replace_program(int argc, char **argv, char **environment)
{
    // Scripts find a server by the name of its process.
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (argc && strncmp(name, COPY_PREFIX, strlen(COPY_PREFIX)) == 0)
        prctl(PR_SET_NAME, basename(argv[0]));
    const char *replacement = replacement_of("/proc/self/exe");
    if (!replacement)
        return;
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): whoever set LD_AUDIT set this too.
    execve(replacement, argv, environment);
    perror(replacement);
    _exit(126);
}

unsigned la_version(unsigned version)
{
    return version;
}

// The loader asks about the bare name first, and then about each path that it tries.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie, (void)flag;
    char *replacement = strchr(name, '/') ? replacement_of(name) : NULL;
    return replacement ?: (char *)name;
}
