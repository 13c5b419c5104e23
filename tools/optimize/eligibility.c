#include "tools/optimize/eligibility.h"

#include "base/output_file.h"
#include "elf/functions.h"
#include "tools/optimize/running/files.h"

#include <errno.h>
#include <fnmatch.h>

// Less than SHARE_THAT_MATTERS, since the user typed its name.
#define SHARE_OF_THE_PROGRAM 0.01

// The system's programs that are mostly run for the sake of others.
static const char LAUNCHERS[] =
    "@(sh|ash|bash|dash|ksh*|zsh*|fish|busybox|coreutils|env|nice|nohup|setsid|stdbuf|taskset|chrt|"
    "numactl|time|timeout|flock|setarch|xargs|find|parallel|make|gmake|ninja|cmake|ctest|meson|"
    "bazel*|cargo|just|python*|perl*|ruby*|node*|lua*|tclsh*|php*|java|R)";

struct error *eligibility_check(const char *path, struct binary_traits *traits)
{
    AUTO_FREE char *shown = job_shown_path(path);
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    AUTO(function_table_deinit) struct function_table table = {0};
    TRY(elf_image_open(path, &image));
    if (!elf_image_has_code(image) || elf_image_is_kernel(image))
        return error_new("%s is not a program or a shared library; name the file that runs", shown);
    TRY(error_prefix(function_table_init(&table, image, &(string_list){0}), "%s: ", shown));
    if (language_of(table.elf, &table.symbols) == LANGUAGE_GO)
        return error_new(
            "%s has Go's runtime, whose tables llvm-bolt does not update, so the result "
            "would crash; use go build -pgo",
            shown);
    if (table.is_bolted)
        return error_new("llvm-bolt has already optimised %s, and cannot do so twice; give the "
                         "original, with --profile if you have recorded this one",
                         shown);
    if (table.symbol_source != SYMBOLS_OWN)
        return error_new("%s is stripped, and llvm-bolt needs its symbols; give the build from "
                         "before strip or -s, and strip the result with llvm-strip",
                         shown);
    struct elf_section section;
    *traits = (struct binary_traits){table.has_relocations,
                                     elf_section_named(table.elf, ".debug_info", &section)};
    return NULL;
}

static bool is_the_systems(const char *path)
{
    return path_is_system_library(path) || path_is_system_program(path);
}

static struct error *check_command(struct job *job)
{
    const char *name = job->options->command[0];
    AUTO_FREE char *path = files_find_program(name);
    if (!path)
        return error_new("%s is not a program that can be run; check its name and its permissions",
                         name);
    if (job->named.count || !output_starts_with(path, "\177ELF"))
        return NULL;
    struct binary_traits traits;
    AUTO_ERROR struct error *error = eligibility_check(path, &traits);
    // A user's own build of python or make is a program like any other.
    if (fnmatch(LAUNCHERS, basename(name), FNM_EXTMATCH) == 0 && (error || is_the_systems(path)))
        return NULL;
    TRY(error_append(
        TAKE(error),
        ". If it only runs the code that you want optimised, name that with --binary"));
    job->program = TAKE(path);
    return NULL;
}

struct error *eligibility_check_job(struct job *job)
{
    free(TAKE(job->program));
    string_list_free(&job->named);
    vector_each (name, &job->options->binaries) {
        AUTO_FREE char *path = realpath(*name, NULL);
        if (!path)
            return error_errno(errno, "--binary %s", *name);
        struct binary_traits traits;
        TRY(eligibility_check(path, &traits));
        string_set_add(&job->named, path);
    }
    return job->options->command ? check_command(job) : NULL;
}

bool eligibility_is_named(const struct job *job, const char *path)
{
    vector_each (named, &job->named) {
        if (strcmp(*named, path) == 0)
            return true;
    }
    return false;
}

bool eligibility_is_wanted(const struct job *job, const char *path, double share)
{
    if (job->named.count)
        return eligibility_is_named(job, path);
    if (job->program && strcmp(job->program, path) == 0)
        return share >= SHARE_OF_THE_PROGRAM;
    return share >= SHARE_THAT_MATTERS && !is_the_systems(path);
}
