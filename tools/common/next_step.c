#include "tools/common/next_step.h"

#include "base/text.h"
#include "tools/common/console.h"

// docs/figures.md has the measurements behind these choices.
#define BRANCH_FLAGS " -reorder-blocks=ext-tsp -split-functions -split-all-cold -split-eh"
#define KERNEL_FLAGS " -reorder-blocks=ext-tsp"

enum {
    OLDEST_BOLT = 15,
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

static const char *function_order_flag(void)
{
    int version = installed_bolt_version();
    return version && version < FIRST_BOLT_WITH_CDSORT ? " -reorder-functions=hfsort+"
                                                       : " -reorder-functions=cdsort";
}

const char *next_step_bolt_objection(const struct binary_result *result)
{
    if (result->language == LANGUAGE_GO)
        return "it has Go's runtime, whose tables llvm-bolt does not update, so the output would "
               "crash; Go's own optimiser is go build -pgo, with a profile from runtime/pprof";
    if (binary_is_kernel_code(result->binary) && !binary_is_kernel_core(result->binary))
        return "it is a kernel module, which llvm-bolt cannot rewrite; --format llvm gives a "
               "profile for clang";
    return NULL;
}

char *next_step_bolt_flags(const struct binary_result *result)
{
    if (binary_is_kernel_code(result->binary))
        return xstrdup(result->branches ? KERNEL_FLAGS : "");
    return xasprintf("%s%s%s%s", result->branches ? BRANCH_FLAGS : "",
                     result->has_relocations ? function_order_flag() : "",
                     result->symbols == SYMBOLS_NONE ? " --allow-stripped" : "",
                     result->translated ? " --enable-bat" : "");
}

static char *path_word(const char *path, const char *suffix)
{
    AUTO_FREE char *text = xasprintf("%s%s%s", path[0] == '-' ? "./" : "", path, suffix);
    return text_shell_word(text);
}

// The profile that was written.
struct data_file {
    const char *path;
    bool is_preagg;
};

static void print_bolt_command(const char *binary, struct data_file file,
                               const struct binary_result *result)
{
    int version = installed_bolt_version();
    AUTO_FREE char *program = version ? xasprintf("llvm-bolt-%d", version) : xstrdup("llvm-bolt");
    AUTO_FREE char *input = path_word(binary, ""), *data = path_word(file.path, "");
    AUTO_FREE char *output = path_word(result->name, ".bolt");
    AUTO_FREE char *flags = next_step_bolt_flags(result);
    const char *reading = "";
    if (file.is_preagg)
        reading = result->branches ? " --pa" : " --pa --ba";
    console_say("next:");
    console_detail("%s %s -data %s%s -o %s%s", program, input, data, reading, output, flags);
}

static bool is_that_build(const char *path, const struct binary_result *result)
{
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    AUTO_ERROR struct error *error = elf_image_open(path, &image);
    return !error && elf_image_has_code(image) && binary_matches(result->binary, image);
}

// A new string. Where the right file is not at hand it is a placeholder, which a note explains, so
// that the command cannot be run on the wrong one.
static char *choose_bolt_input(const struct binary_result *result)
{
    const char *build_id = result->binary->id.build_id;
    AUTO_FREE char *file_name = text_file_name(result->path);
    if (result->translated) {
        console_say("note: llvm-bolt wrote %s, so the profile is translated back to the original, "
                    "which ORIGINAL stands for below",
                    result->name);
        return xstrdup("ORIGINAL");
    }
    if (result->symbols == SYMBOLS_DEBUG_FILE && result->debug_file) {
        if (is_that_build(result->debug_file, result))
            return xstrdup(result->debug_file);
        console_say(
            "note: %s is stripped; the profile uses the names in %s, so llvm-bolt needs the "
            "unstripped build, whose directory UNSTRIPPED stands for below",
            result->name, result->debug_file);
        return xasprintf("UNSTRIPPED/%s", file_name);
    }
    if (is_that_build(result->path, result))
        return xstrdup(result->path);
    console_say("note: the %s that ran is in a container, or has been replaced; llvm-bolt needs a "
                "copy of that build%s%s, whose directory COPY stands for below",
                result->path, *build_id ? ", with ID " : "", build_id);
    return xasprintf("COPY/%s", file_name);
}

static void advise_on_program(struct data_file file, const struct binary_result *result)
{
    AUTO_FREE char *input = choose_bolt_input(result);
    // Stripping removes the relocations too, so nothing shows how such a file was linked.
    if (result->symbols == SYMBOLS_NONE)
        console_say(
            "note: %s is stripped, and llvm-bolt needs symbols; name an unstripped copy with "
            "--binary, or the place of its debug file with --debug-dir",
            result->name);
    else if (!result->has_relocations)
        console_say("note: %s was linked without %s, so llvm-bolt cannot move its functions",
                    result->name,
                    result->language == LANGUAGE_RUST ? "RUSTFLAGS=-Clink-arg=-Wl,--emit-relocs"
                                                      : "-Wl,--emit-relocs");
    if (!result->branches)
        console_say("note: plain samples carry no branch directions, so the command below "
                    "only orders functions; expect 1 to 4%%. Splitting them can cost 5%%");
    print_bolt_command(input, file, result);
}

static void advise_on_bolt(struct data_file file, const struct binary_result *result)
{
    const char *objection = next_step_bolt_objection(result);
    if (result->symbols == SYMBOLS_KALLSYMS)
        console_say(
            "note: without its code, %s has function names only, and no branches within them; "
            "profile.p2b keeps all the counts",
            result->name);
    else if (objection)
        console_say("note: do not run llvm-bolt on %s: %s", result->name, objection);
    else if (!binary_is_kernel_code(result->binary))
        advise_on_program(file, result);
    else if (result->branches)
        print_bolt_command(result->path, file, result);
    else
        console_say("note: plain samples show the kernel's hot functions, but llvm-bolt can only "
                    "reorder blocks there, which needs branch hardware");
}

// Cargo and the kernel's make run the compiler in other directories, so the path must be absolute.
static char *absolute_word(const char *path)
{
    AUTO_FREE char *absolute = realpath(path, NULL);
    return text_shell_word(absolute ?: path);
}

static void advise_on_compiler(const char *path, bool is_gcc, const struct binary_result *result)
{
    if (result->language == LANGUAGE_GO) {
        console_say("note: %s is a Go program, and go build -pgo reads only profiles from "
                    "runtime/pprof",
                    result->name);
        return;
    }
    if (result->language == LANGUAGE_RUST && is_gcc) {
        console_say("note: %s is a Rust program, whose compiler reads --format llvm", result->name);
        return;
    }
    console_say("next, build %s again with its flags and these:", result->name);
    AUTO_FREE char *word = text_shell_word(path), *absolute = absolute_word(path);
    if (is_gcc) {
        console_detail("gcc -fauto-profile=%s", word);
    } else if (binary_is_kernel_code(result->binary)) {
        console_detail("make LLVM=1 CLANG_AUTOFDO_PROFILE=%s", absolute);
    } else if (result->language == LANGUAGE_RUST) {
        // Only a nightly rustc takes -Z options without that variable.
        console_detail("RUSTC_BOOTSTRAP=1 rustc -Zprofile-sample-use=%s", absolute);
    } else {
        console_detail("clang -fprofile-sample-use=%s%s%s", word,
                       result->has_probes ? " -fpseudo-probe-for-profiling" : "",
                       result->is_flow_sensitive
                           ? " -mllvm -enable-fs-discriminator -mllvm -profile-isfs"
                           : "");
    }
}

void next_step_print(const struct binary_result *result, const string_list *paths,
                     format_set formats)
{
    char *const *path = paths->items;
    for (const struct format *format = FORMATS; format->bit; format++) {
        if (!(formats & format->bit))
            continue;
        struct data_file file = {*path++, format->bit == FORMAT_PREAGG};
        if (strcmp(file.path, "-") == 0)
            continue;
        if (format->bit & FORMATS_FOR_COMPILERS)
            advise_on_compiler(file.path, format->bit == FORMAT_GCC, result);
        else if (!file.is_preagg || !(formats & FORMAT_FDATA))
            advise_on_bolt(file, result);
    }
}
