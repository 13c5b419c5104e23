#include "tools/optimize/destination.h"

#include "aggregator/export/directory.h"
#include "base/output_file.h"
#include "base/system_paths.h"
#include "elf/image.h"
#include "elf/sections.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"

#include <fcntl.h>

static bool names_a_directory(const char *path)
{
    struct stat status;
    return path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

// With its slash, or "./".
static char *directory_of(const char *path)
{
    const char *name = basename(path);
    return name == path ? xstrdup("./") : xstrndup(path, (size_t)(name - path));
}

char *destination_of(const struct options *options, const char *original, bool is_first)
{
    const char *output = options->output, *name = basename(original);
    if (output && names_a_directory(output))
        return xasprintf("%s%s%s", output, *basename(output) ? "/" : "", name);
    if (output && is_first)
        return xstrdup(output);
    AUTO_FREE char *directory = directory_of(output ?: original);
    bool is_ours = output || (access(directory, W_OK) == 0 && !path_is_system_library(original) &&
                              !path_is_system_program(original));
    return xasprintf("%s%s" OUTPUT_SUFFIX, is_ours ? directory : "./", name);
}

struct error *destination_check(const char *destination, const char *original)
{
    struct stat there, ours;
    bool exists = stat(destination, &there) == 0;
    if (exists && stat(original, &ours) == 0 && there.st_dev == ours.st_dev &&
        there.st_ino == ours.st_ino)
        return error_new(
            "%s is the original, which a later round needs; name another output with -o",
            destination);
    if (exists && !S_ISREG(there.st_mode))
        return error_new("%s is not a regular file; name another output with -o", destination);
    AUTO_FREE char *path = directory_of(destination);
    AUTO(directory_close) struct directory directory;
    return error_append(directory_open(&directory, path), "; name another output with -o");
}

static bool is_bolted(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(fd);
    struct elf_section section;
    return elf && elf_section_named(elf, ".note.bolt_info", &section);
}

struct error *destination_write(const char *destination, const char *file)
{
    AUTO(output_file_deinit) struct output_file output = {0};
    TRY(output_file_open(&output, destination));
    TRY(files_copy(file, fileno(output.stream), destination));
    output.keeps_old = access(destination, F_OK) == 0 && !is_bolted(destination);
    TRY(output_file_commit(&output));
    if (output.keeps_old)
        progress_warn(
            "%s was not made by llvm-bolt, so it is kept under a name that ends in " OLD_SUFFIX,
            destination);
    return NULL;
}

char *destination_without_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    return xstrndup(path,
                    dot && strcmp(dot, OUTPUT_SUFFIX) == 0 ? (size_t)(dot - path) : strlen(path));
}
