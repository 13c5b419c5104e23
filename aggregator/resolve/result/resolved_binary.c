#include "aggregator/resolve/result/resolved_binary.h"

#include "aggregator/resolve/compilers/build.h"

static struct error *check_files(const struct resolved_binary *resolved,
                                 const struct binary *binary)
{
    const struct elf_image *debug_file = resolved->linked.functions.debug_file;
    TRY(elf_image_check_unchanged(binary->image, &resolved->file_status));
    return debug_file ? elf_image_check_unchanged(debug_file, &debug_file->status) : NULL;
}

static struct error *analyse(struct resolved_binary *resolved, struct binary *binary,
                             const string_list *debug_directories, size_t threads)
{
    if (fstat(binary->image->fd, &resolved->file_status) < 0 ||
        elf_image_overwritten(binary->image))
        return error_new("%s " CHANGED_WHILE_READ, binary->image->path);
    struct error *error =
        linked_profile_init(&resolved->linked, binary, debug_directories, threads);
    if (!error)
        edges_derive(&resolved->linked, &resolved->edges);
    return error_first(check_files(resolved, binary), error);
}

// Stripping removes relocations, but a debug file keeps the headers of all sections.
static bool was_linked_with_relocations(const struct function_table *table)
{
    struct elf_section section;
    return table->has_relocations ||
           (table->debug_elf && elf_section_named(table->debug_elf, ".rela.text", &section));
}

bool resolved_binary_init(struct resolved_binary *resolved, struct binary_result *result,
                          const string_list *debug_directories, size_t threads)
{
    if (!result->binary->image) {
        result->problem = xstrdup(result->binary->problem);
        return false;
    }
    AUTO_ERROR struct error *problem =
        analyse(resolved, result->binary, debug_directories, threads);
    if (problem) {
        result->problem = TAKE(problem->message);
        return false;
    }
    struct linked_profile *linked = &resolved->linked;
    result->analysed = true;
    result->coverage = coverage_measure(linked, &resolved->edges);
    result->check = self_check_run(linked, result->binary, result->coverage, result->counters);
    result->symbols = linked->functions.symbol_source;
    result->language = language_of(linked->functions.elf, &linked->functions.symbols);
    result->has_relocations = was_linked_with_relocations(&linked->functions);
    result->translated = linked->functions.bat.count;
    if (linked->functions.debug_file)
        result->debug_file = xstrdup(linked->functions.debug_file->path);
    result->dropped = linked->dropped;
    linked->dropped = (counter_set){0};
    if (resolved->edges.count || linked->samples.count)
        return true;
    bool is_stripped_go = result->language == LANGUAGE_GO && result->symbols == SYMBOLS_NONE;
    result->problem =
        xstrdup(is_stripped_go ? "it is a stripped Go program; build it without -ldflags=-s"
                               : "none of its counts fall in a function");
    return false;
}

void resolved_binary_deinit(struct resolved_binary *resolved)
{
    source_profile_clear(&resolved->source);
    vector_free(&resolved->edges);
    linked_profile_deinit(&resolved->linked);
}

struct error *resolved_binary_find_lines(struct resolved_binary *resolved,
                                         struct binary_result *result,
                                         struct compiler_options options)
{
    const struct function_table *table = &resolved->linked.functions;
    if (table->is_bolted)
        return error_new("llvm-bolt has rewritten it, so its lines may be wrong; record the "
                         "compiler's own output");
    if (table->symbol_source == SYMBOLS_KALLSYMS)
        return error_new("a compiler's profile needs its file, built with CONFIG_DEBUG_INFO; name "
                         "that with --vmlinux, or a module's with --binary");
    struct source_profile *source = &resolved->source;
    source_profile_clear(source);
    struct error *error = source_profile_build(source, &resolved->linked, result->binary, &options);
    TRY(error_first(check_files(resolved, result->binary), error));
    vector_each (note, &source->notes)
        string_set_add(&result->notes, *note);
    result->has_probes |= source->has_probes;
    result->is_flow_sensitive |= source->has_flow_sensitive_discriminators;
    return NULL;
}
