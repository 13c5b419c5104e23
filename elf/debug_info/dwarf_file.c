#include "elf/debug_info/dwarf_file.h"

#include "elf/debug_file.h"

#include <dwarf.h>

static bool has_lines(const struct dwarf_sections *sections)
{
    return dwarf_sections_have(sections, DEBUG_LINE) && dwarf_sections_have(sections, DEBUG_INFO);
}

static struct error *find_lines(struct dwarf_file *file, const struct elf_image *image,
                                const string_list *debug_directories)
{
    TRY(dwarf_sections_map(&file->sections, image->fd, DWARF_LINKED));
    if (has_lines(&file->sections))
        return NULL;
    dwarf_sections_deinit(&file->sections);
    file->debug_file = debug_file_find(image, debug_directories);
    if (file->debug_file) {
        TRY(error_prefix(dwarf_sections_map(&file->sections, file->debug_file->fd, DWARF_LINKED),
                         "%s: ", file->debug_file->path));
        if (has_lines(&file->sections))
            return NULL;
    }
    return error_new("it has no line tables; build it with -g (for clang, "
                     "-gline-tables-only -fdebug-info-for-profiling is enough), or name the "
                     "place of its debug file with --debug-dir");
}

struct error *dwarf_file_open(struct dwarf_file *file, const struct elf_image *image,
                              const string_list *debug_directories)
{
    mapping_guard_begin(&file->guard);
    TRY(find_lines(file, image, debug_directories));
    file->companions = (struct companions){image, file->debug_file, debug_directories};
    TRY(dwarf_view_init(&file->view, &file->sections.bytes));
    TRY(supplement_open(file));
    if (!file->supplement.elf)
        return NULL;
    TRY(dwarf_view_init(&file->supplement_view, &file->supplement.bytes));
    dwarf_setalt(file->view.dwarf, file->supplement_view.dwarf);
    return NULL;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    dwarf_view_deinit(&file->view);
    dwarf_view_deinit(&file->supplement_view);
    dwarf_sections_deinit(&file->sections);
    dwarf_sections_deinit(&file->supplement);
    vector_each (package, &file->packages)
        dwarf_sections_deinit(package);
    vector_free(&file->packages);
    elf_image_close(file->debug_file);
    mapping_guard_end(&file->guard);
}

struct error *dwarf_file_check(const struct dwarf_file *file)
{
    if (file->debug_file)
        TRY(elf_image_check_unchanged(file->debug_file, &file->debug_file->status));
    return file->guard.lost_pages ? error_new("a file with its DWARF " CHANGED_WHILE_READ) : NULL;
}

void dwarf_file_release_pages(const struct dwarf_file *file)
{
    dwarf_sections_release_pages(&file->sections);
    dwarf_sections_release_pages(&file->supplement);
    vector_each (package, &file->packages)
        dwarf_sections_release_pages(package);
}

bool dwarf_file_follow(const struct dwarf_file *file, Dwarf_Attribute *reference, Dwarf_Die *die)
{
    if (reference->form != DW_FORM_ref_sup4 && reference->form != DW_FORM_ref_sup8)
        return dwarf_formref_die(reference, die);
    // libdw would resolve these forms in the referring file, not in the supplement.
    uint64_t offset;
    return dwarf_stated_number(reference, &offset) &&
           dwarf_offdie(file->supplement_view.dwarf, offset, die);
}
