#include "tools/optimize/running/substitution.h"

#include "base/system_paths.h"
#include "tools/optimize/redirect/redirect.h"
#include "tools/optimize/running/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

extern const char redirect_library[];
extern const int redirect_library_size;
__asm__(".pushsection .rodata\n"
        "redirect_library: .incbin \"" P2B_REDIRECT_LIBRARY "\"\n"
        "1: .balign 4\n"
        "redirect_library_size: .int 1b - redirect_library\n"
        ".popsection");

void variant_add(struct variant *variant, const char *path, const char *file)
{
    vector_each (replacement, &variant->replacements) {
        if (strcmp(replacement->path, path) == 0)
            return;
    }
    vector_push(&variant->replacements, (struct replacement){xstrdup(path), xstrdup(file), false});
}

void variant_add_aliases(struct variant *variant, const string_list *paths, const char *file)
{
    size_t first = variant->replacements.count;
    vector_each (path, paths)
        variant_add(variant, *path, file);
    for (size_t i = first; i < variant->replacements.count; i++)
        variant->replacements.items[i].is_alias = true;
}

void variant_deinit(struct variant *variant)
{
    vector_each (replacement, &variant->replacements) {
        free(replacement->path);
        free(replacement->file);
    }
    vector_free(&variant->replacements);
}

static bool map_to_itself(const char *map, unsigned id)
{
    AUTO_CLOSE int fd = open(map, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && dprintf(fd, "%u %u 1", id, id) > 0;
}

static bool enter_user_namespace(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return false;
    AUTO_CLOSE int groups = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
    return dprintf(groups, "deny") > 0 && map_to_itself("/proc/self/uid_map", user) &&
           map_to_itself("/proc/self/gid_map", group);
}

// MS_SLAVE keeps what we mount from reaching any other namespace.
static bool enter_mount_namespace(void)
{
    return (unshare(CLONE_NEWNS) == 0 || enter_user_namespace()) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool substitution_uses_mounts(void)
{
    static int status = -1;
    if (status == -1) {
        pid_t pid = fork();
        if (pid == 0)
            _exit(!enter_mount_namespace() || mount("/dev/null", "/dev/null", NULL, MS_BIND, NULL));
        if (pid > 0)
            waitpid(pid, &status, 0);
    }
    return status == 0;
}

static bool mount_copies(const void *context)
{
    const struct substitution *substitution = context;
    bool succeeded = enter_mount_namespace();
    for (size_t i = 0; succeeded && i < substitution->copies.count; i++) {
        const char *original = substitution->variant->replacements.items[i].path;
        succeeded = mount(substitution->copies.items[i], original, NULL, MS_BIND, NULL) == 0;
    }
    return succeeded;
}

// The library stays in our memory, so that it needs no place on a disk that allows execution.
static struct error *add_redirect_library(string_list *environment)
{
    static int fd = -1;
    ssize_t size = redirect_library_size;
    if (fd < 0 && ((fd = memfd_create("p2b-redirect", MFD_CLOEXEC)) < 0 ||
                   write(fd, redirect_library, (size_t)size) != size))
        return error_errno(errno, "cannot prepare the library that replaces files");
    vector_push(environment,
                xasprintf("LD_AUDIT=/proc/%d/fd/%d:%s", getpid(), fd, getenv("LD_AUDIT") ?: ""));
    return NULL;
}

static struct error *add_copy(struct substitution *substitution,
                              const struct replacement *replacement, const char *spare_directory)
{
    AUTO_FREE char *original = xstrdup(replacement->path);
    const char *directory = dirname(original);
    if (access(directory, W_OK) < 0 || path_is_system_library(replacement->path) ||
        path_is_system_program(replacement->path))
        directory = spare_directory;
    AUTO_FREE char *copy = xasprintf("%s/" COPY_PREFIX "XXXXXX", directory);
    AUTO_CLOSE int fd = mkostemp(copy, O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot write in %s", directory);
    vector_push(&substitution->copies, xstrdup(copy));
    TRY(files_copy(replacement->file, fd, copy));
    // With the original's time, make finds nothing to rebuild.
    struct stat status;
    if (stat(replacement->path, &status) < 0)
        return error_errno(errno, "%s is gone", replacement->path);
    futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
    if (!substitution_uses_mounts())
        vector_push(&substitution->environment,
                    xasprintf("%s=%s", redirect_variable_of(&status).name, copy));
    return NULL;
}

struct error *substitution_begin(struct substitution *substitution, const struct variant *variant,
                                 const char *spare_directory)
{
    substitution->variant = variant;
    vector_each (replacement, &variant->replacements)
        TRY(add_copy(substitution, replacement, spare_directory));
    return substitution_uses_mounts() ? NULL : add_redirect_library(&substitution->environment);
}

void substitution_apply(const struct substitution *substitution, struct child_plan *plan)
{
    if (substitution_uses_mounts()) {
        plan->prepare = mount_copies;
        plan->context = substitution;
        return;
    }
    plan->environment = &substitution->environment;
    // A static program has no loader to replace it.
    AUTO_FREE char *program = files_find_program(plan->argv[0]);
    for (size_t i = 0; program && i < substitution->copies.count; i++) {
        if (strcmp(substitution->variant->replacements.items[i].path, program) == 0)
            plan->program = substitution->copies.items[i];
    }
}

void substitution_deinit(struct substitution *substitution)
{
    vector_each (copy, &substitution->copies)
        unlink(*copy);
    string_list_free(&substitution->copies);
    string_list_free(&substitution->environment);
}
