#include "tools/optimize/compiler_profile.h"

#include "aggregator/export/export.h"
#include "aggregator/formats/autofdo.h"
#include "aggregator/formats/llvm_binary.h"
#include "aggregator/formats/llvm_text.h"
#include "base/output_file.h"
#include "elf/debug_info/debug_info.h"
#include "tools/common/advice.h"
#include "tools/optimize/running/progress.h"

#include <zlib.h>

// Goes down the traces or the samples, hottest first, until one is in code of GCC or LLVM.
static unsigned hottest_compiler(const struct binary *binary, struct debug_info *info)
{
    const struct trace_table *table =
        binary->traces.count ? &binary->traces : &binary->plain_samples;
    const unsigned known = COMPILER_GCC | COMPILER_LLVM;
    uint64_t highest = 0;
    trace_table_each (trace, table) {
        if (trace->count > highest)
            highest = trace->count;
    }
    for (uint64_t least = highest; least; least /= 4) {
        trace_table_each (trace, table) {
            link_addr address;
            if (trace->count < least ||
                !elf_image_link_address(binary->image, trace->key.to, &address))
                continue;
            debug_info_function(info, address);
            if (debug_info_compilers(info) & known)
                return debug_info_compilers(info) & known;
        }
    }
    return COMPILER_NONE;
}

struct error *compiler_profile_find_toolchain(const struct chosen *chosen,
                                              enum toolchain *toolchain)
{
    const struct binary *binary = chosen->result->binary;
    AUTO(function_table_deinit) struct function_table table = {0};
    TRY(function_table_init(&table, binary->image, &(string_list){0}));
    bool is_rust = language_of(table.elf, &table.symbols) == LANGUAGE_RUST;
    struct debug_info *info = NULL;
    AUTO_ERROR struct error *error = debug_info_open(binary->image, &(string_list){0}, &info);
    unsigned compiler = error ? COMPILER_NONE : hottest_compiler(binary, info);
    if (info)
        debug_info_close(info);
    AUTO_FREE char *shown = job_shown_path(chosen->path);
    if (!compiler)
        return error_new("%s has no debug information, so the build ignored %s; have it pass that "
                         "on to the compiler",
                         shown, is_rust ? "RUSTFLAGS" : "CFLAGS and CXXFLAGS");
    *toolchain = compiler & COMPILER_LLVM ? TOOLCHAIN_CLANG : TOOLCHAIN_GCC;
    if (is_rust)
        *toolchain = TOOLCHAIN_RUSTC;
    return NULL;
}

static struct error *append(const void *out, const struct format *format,
                            struct format_input *input)
{
    return format->write((FILE *)out, input);
}

static struct error *add_binary(FILE *out, const struct format *format, const struct chosen *chosen)
{
    struct binary_result *result = chosen->result;
    const string_list no_directories = {0};
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    if (resolved_binary_init(&resolved, result, &no_directories, 1))
        TRY(export_binary(&resolved, result, format_bit(format),
                          (struct compiler_options){.debug_directories = &no_directories},
                          (struct destination){append, out}));
    if (result->problem)
        return error_new("no profile for %s: %s", chosen->path, result->problem);
    progress_clear();
    advice_print_notes(result);
    return NULL;
}

// LLVM's text profiles can be joined, and no others.
static struct error *add_binaries(FILE *out, const struct format *format,
                                  const struct selection *selection)
{
    const struct chosen *hottest = selection->chosen.items;
    vector_each (chosen, &selection->chosen) {
        if (chosen->result->share > hottest->result->share)
            hottest = chosen;
    }
    TRY(add_binary(out, format, hottest));
    vector_each (chosen, &selection->chosen) {
        if (chosen == hottest)
            continue;
        if (format == &LLVM_TEXT_FORMAT)
            TRY(add_binary(out, format, chosen));
        else
            progress_say("note: GCC takes one profile, so it gets that of %s, and none for %s",
                         hottest->result->name, chosen->result->name);
    }
    return NULL;
}

static const struct format *format_for(enum toolchain toolchain, const struct selection *selection)
{
    if (toolchain == TOOLCHAIN_GCC)
        return &AUTOFDO_FORMAT;
    return selection->chosen.count == 1 ? &LLVM_BINARY_FORMAT : &LLVM_TEXT_FORMAT;
}

struct error *compiler_profile_write(const struct job *job, const struct selection *selection,
                                     struct build *build)
{
    const struct format *format = format_for(build->toolchain, selection);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        out_of_memory();
    struct error *error = add_binaries(out, format, selection);
    fclose(out);
    TRY(error);
    build->goes_by_lines = !selection->chosen.items->result->has_probes;
    build->profile = xasprintf("%s/%08lx%s", job->logs, crc32_z(0, (const Bytef *)bytes, size),
                               format->extension);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, build->profile));
    fwrite(bytes, 1, size, file.stream);
    return output_file_commit(&file);
}
