#include "aggregator/formats/yaml.h"

#include "aggregator/formats/bolt.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/preagg.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/scratch.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static struct error *check_tools(void)
{
    return bolt_is_installed()
               ? NULL
               : error_new("YAML is written by llvm-bolt, which was not found; " INSTALLING_BOLT
                           ", or convert profile.p2b on a machine that has it");
}

// The file that has both the code and the names that the profile uses, or NULL.
static const struct elf_image *image_for_bolt(const struct function_table *table)
{
    if (table->symbol_source == SYMBOLS_OWN)
        return table->image;
    bool has_unstripped_copy = table->symbol_source == SYMBOLS_DEBUG_FILE && table->debug_file &&
                               elf_image_has_code(table->debug_file);
    return has_unstripped_copy ? table->debug_file : NULL;
}

static const char *find_objection(const struct resolved_binary *resolved)
{
    const struct function_table *table = &resolved->linked.functions;
    if (!image_for_bolt(table))
        return "YAML needs its unstripped file; name that with --binary";
    if (!resolved->linked.traces.count && table->is_bolted)
        return "YAML of an optimised binary needs branch stacks, and it has plain samples only";
    return bolt_profile_objection(resolved);
}

static struct error *run_tool(char *const *argv, const char *log)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    // The recorder blocks the signals that should end the tool.
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int code = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environ), status;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code)
        return error_errno(code, "cannot run %s", argv[0]);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(errno, "cannot wait for %s", argv[0]);
    if (!status)
        return NULL;
    AUTO_FREE char *said = file_read_text("%s", log);
    char *complaint = strstr(said ?: "", "BOLT-ERROR");
    AUTO_FREE char *line = xstrndup(complaint ?: "", strcspn(complaint ?: "", "\n"));
    AUTO_FREE char *shown = text_printable(line);
    return error_new("%s failed to write its YAML%s%s", argv[0], *shown ? ": " : "", shown);
}

// An optimised binary has the original's hashes in its table, which only BOLT's aggregator reads.
static struct error *write_counts(const char *path, struct resolved_binary *resolved)
{
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    if (resolved->linked.functions.is_bolted)
        preagg_write(file.stream, &resolved->linked);
    else
        fdata_write(file.stream, resolved);
    return output_file_commit(&file);
}

// The header names the binary, from which this takes the temporary `directory`.
static struct error *copy_out(const char *path, const char *directory, FILE *out)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct error *error = file_read_whole(path, &text, &size);
    if (error)
        return error_append(error, "; YAML of an optimised binary needs llvm-bolt 19 or later");
    if (!strstr(text, "\n  - name:"))
        return error_new("llvm-bolt found none of the profile's functions in it");
    const char *rest = text, *found = strstr(text, directory);
    if (found) {
        fwrite(text, 1, (size_t)(found - text), out);
        rest = found + strlen(directory);
    }
    fputs(rest, out);
    return NULL;
}

struct error *yaml_write(FILE *out, struct resolved_binary *resolved, const char *bolt,
                         tool_runner *run)
{
    const struct function_table *table = &resolved->linked.functions;
    const char *objection = find_objection(resolved);
    if (objection)
        return error_new("%s", objection);
    AUTO(scratch_remove) char *scratch = NULL;
    TRY(scratch_make("p2b-yaml", &scratch));
    // The file may have been deleted or replaced, so llvm-bolt gets the one that we have open.
    const struct elf_image *image = image_for_bolt(table);
    AUTO_FREE char *open_file = xasprintf("/proc/%d/fd/%d", getpid(), image->fd);
    AUTO_FREE char *directory = xasprintf("%s/binary/", scratch),
                   *name = text_file_name(image->path);
    AUTO_FREE char *binary = xasprintf("%s%s", directory, name),
                   *log = xasprintf("%s/log", scratch);
    AUTO_FREE char *counts = xasprintf("%s/counts", scratch), *yaml = xasprintf("%s/yaml", scratch);
    if (mkdir(directory, 0700) < 0 || symlink(open_file, binary) < 0)
        return error_errno(errno, "cannot write in %s", scratch);
    TRY(write_counts(counts, resolved));
    char *plain[] = {(char *)bolt, binary, "-o", "/dev/null", "-w", yaml, "-data", counts, NULL};
    char *translating[] = {(char *)bolt, binary, "-o",  "/dev/null",       "-w", yaml,
                           "-p",         counts, "-pa", "-aggregate-only", NULL};
    TRY(run(table->is_bolted ? translating : plain, log));
    return copy_out(yaml, directory, out);
}

static struct error *write_yaml(FILE *out, const struct format_input *input)
{
    const char *objection = bolt_rewriting_objection(input->result);
    if (objection)
        return error_new("%s", objection);
    AUTO_FREE char *bolt = bolt_program_name();
    return yaml_write(out, input->resolved, bolt, run_tool);
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    bolt_advise(step, path, " -infer-stale-profile", result);
    if (step->command)
        next_step_note(step, "the command below also takes a later build of %s", result->name);
}

const struct format YAML_FORMAT = {
    .name = "yaml",
    .extension = ".yaml",
    .outlives_build = true,
    .check_tools = check_tools,
    .objection = find_objection,
    .write = write_yaml,
    .advise = advise,
};
