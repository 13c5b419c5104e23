#include "aggregator/formats/bolt.h"

#include "base/text.h"

// docs/figures.md has the measurements behind these choices.
#define BRANCH_FLAGS " -reorder-blocks=ext-tsp -split-functions -split-all-cold -split-eh"
#define KERNEL_FLAGS " -reorder-blocks=ext-tsp"

enum {
    FIRST_BOLT_WITH_CDSORT = 18,
    NEWEST_BOLT_LOOKED_FOR = 30,
};

static bool is_on_search_path(const char *name)
{
    AUTO_FREE char *search_path = xstrdup(getenv("PATH") ?: "");
    for (char *rest = search_path, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

// Debian and Ubuntu install it under a versioned name only. 0 stands for the plain name.
static int installed_bolt_version(void)
{
    if (is_on_search_path("llvm-bolt"))
        return 0;
    for (int version = NEWEST_BOLT_LOOKED_FOR; version >= OLDEST_BOLT; version--) {
        AUTO_FREE char *name = xasprintf("llvm-bolt-%d", version);
        if (is_on_search_path(name))
            return version;
    }
    return 0;
}

char *bolt_program_name(void)
{
    int version = installed_bolt_version();
    return version ? xasprintf("llvm-bolt-%d", version) : xstrdup("llvm-bolt");
}

bool bolt_is_installed(void)
{
    AUTO_FREE char *name = bolt_program_name();
    return is_on_search_path(name);
}

const char *bolt_rewriting_objection(const struct binary_result *result)
{
    if (result->language == LANGUAGE_GO)
        return "it has Go's runtime, whose tables llvm-bolt does not update, so the output would "
               "crash; Go's own optimiser is go build -pgo, which reads --format pprof";
    if (binary_is_kernel_code(result->binary) && !binary_is_kernel_core(result->binary))
        return "it is a kernel module, which llvm-bolt cannot rewrite; --format llvm gives a "
               "profile for clang";
    return NULL;
}

char *bolt_flags_for_version(const struct binary_result *result, int version)
{
    if (binary_is_kernel_code(result->binary))
        return xstrdup(result->branches ? KERNEL_FLAGS : "");
    const char *function_order = version && version < FIRST_BOLT_WITH_CDSORT
                                     ? " -reorder-functions=hfsort+"
                                     : " -reorder-functions=cdsort";
    return xasprintf("%s%s%s%s", result->branches ? BRANCH_FLAGS : "",
                     result->has_relocations ? function_order : "",
                     result->symbols == SYMBOLS_NONE ? " --allow-stripped" : "",
                     result->translated ? " --enable-bat" : "");
}

char *bolt_flags(const struct binary_result *result)
{
    return bolt_flags_for_version(result, installed_bolt_version());
}

static char *path_word(const char *path, const char *suffix)
{
    AUTO_FREE char *text = xasprintf("%s%s%s", path[0] == '-' ? "./" : "", path, suffix);
    return text_shell_word(text);
}

static void set_command(struct next_step *step, const char *binary, const char *profile,
                        const char *reading_flags, const struct binary_result *result)
{
    AUTO_FREE char *program = bolt_program_name();
    AUTO_FREE char *input = path_word(binary, ""), *data = path_word(profile, "");
    AUTO_FREE char *output = path_word(result->name, ".bolt");
    AUTO_FREE char *flags = bolt_flags(result);
    step->heading = xstrdup("next:");
    step->command =
        xasprintf("%s %s -data %s%s -o %s%s", program, input, data, reading_flags, output, flags);
}

static bool is_that_build(const char *path, const struct binary_result *result)
{
    AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(path);
    return image && elf_image_has_code(image) && binary_matches(result->binary, image);
}

// The binary for the command, as a new string. If the right file is not at hand, returns a
// placeholder and adds a note, so that the command cannot be run on the wrong file.
static char *choose_input(struct next_step *step, const struct binary_result *result)
{
    const char *build_id = result->binary->id.build_id;
    AUTO_FREE char *file_name = text_file_name(result->path);
    if (result->later_build)
        return xstrdup(result->later_build);
    if (result->translated) {
        next_step_note(step,
                       "llvm-bolt wrote %s, so the profile is translated back to the original, "
                       "which ORIGINAL stands for below",
                       result->name);
        return xstrdup("ORIGINAL");
    }
    if (result->symbols == SYMBOLS_DEBUG_FILE && result->debug_file) {
        if (is_that_build(result->debug_file, result))
            return xstrdup(result->debug_file);
        next_step_note(step,
                       "%s is stripped; the profile uses the names in %s, so llvm-bolt needs the "
                       "unstripped build, whose directory UNSTRIPPED stands for below",
                       result->name, result->debug_file);
        return xasprintf("UNSTRIPPED/%s", file_name);
    }
    if (is_that_build(result->path, result))
        return xstrdup(result->path);
    next_step_note(step,
                   "the %s that ran is in a container, or has been replaced; llvm-bolt needs a "
                   "copy of that build%s%s, whose directory COPY stands for below",
                   result->path, *build_id ? ", with ID " : "", build_id);
    return xasprintf("COPY/%s", file_name);
}

static void advise_on_program(struct next_step *step, const char *profile,
                              const char *reading_flags, const struct binary_result *result)
{
    AUTO_FREE char *input = choose_input(step, result);
    // Stripping removes the relocations too, so nothing shows how such a file was linked.
    if (result->symbols == SYMBOLS_NONE)
        next_step_note(step,
                       "%s is stripped, and llvm-bolt needs symbols; name an unstripped copy with "
                       "--binary, or the place of its debug file with --debug-dir",
                       result->name);
    else if (!result->has_relocations)
        next_step_note(step, "%s was linked without %s, so llvm-bolt cannot move its functions",
                       result->name,
                       result->language == LANGUAGE_RUST ? "RUSTFLAGS=-Clink-arg=-Wl,--emit-relocs"
                                                         : "-Wl,--emit-relocs");
    if (!result->branches)
        next_step_note(step, "plain samples carry no branch directions, so the command below "
                             "only orders functions; expect 1 to 4%%. Splitting them can cost 5%%");
    set_command(step, input, profile, reading_flags, result);
}

void bolt_advise(struct next_step *step, const char *path, const char *reading_flags,
                 const struct binary_result *result)
{
    const char *objection = bolt_rewriting_objection(result);
    if (result->symbols == SYMBOLS_KALLSYMS)
        next_step_note(step,
                       "without its code, %s has function names only, and no branches within them; "
                       "profile.p2b keeps all the counts",
                       result->name);
    else if (objection)
        next_step_note(step, "do not run llvm-bolt on %s: %s", result->name, objection);
    else if (!binary_is_kernel_code(result->binary))
        advise_on_program(step, path, reading_flags, result);
    else if (result->branches)
        set_command(step, result->path, path, reading_flags, result);
    else
        next_step_note(step,
                       "plain samples show the kernel's hot functions, but llvm-bolt can only "
                       "reorder blocks there, which needs branch hardware");
}

const char *bolt_profile_objection(const struct resolved_binary *resolved)
{
    const struct function_table *table = &resolved->linked.functions;
    if (table->is_bolted && !table->bat.count)
        return "llvm-bolt has already rewritten it, and left no table that leads back to the "
               "original; record the original, or run llvm-bolt with --enable-bat";
    return NULL;
}
