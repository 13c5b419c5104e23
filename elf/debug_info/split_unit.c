#include "elf/debug_info/split_unit.h"

#include <dwarf.h>

enum {
    // Up to the table of offsets: a length, and four small fields.
    RANGE_LISTS_HEADER_32 = 12,
    RANGE_LISTS_HEADER_64 = 20,
};

// What a split unit needs from its skeleton unit in the binary.
struct skeleton {
    uint64_t id;
    struct range_lists range_lists;
};

static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned standard, unsigned gnu,
                                         Dwarf_Attribute *found)
{
    return dwarf_attr(die, standard, found) ?: dwarf_attr(die, gnu, found);
}

static uint64_t base_in(Dwarf_Die *die, unsigned standard, unsigned gnu)
{
    Dwarf_Attribute found;
    uint64_t base = 0;
    dwarf_stated_number(either_attribute(die, standard, gnu, &found), &base);
    return base;
}

static struct skeleton read_skeleton(const struct dwarf_bytes *linked, Dwarf_Die *die)
{
    struct skeleton skeleton = {0};
    struct range_lists *lists = &skeleton.range_lists;
    dwarf_cu_info(die->cu, &lists->version, NULL, NULL, NULL, &skeleton.id, NULL,
                  &lists->offset_size);
    dwarf_lowpc(die, &lists->unit_start.v);
    lists->addresses = linked->of[DEBUG_ADDR];
    cursor_take(&lists->addresses, base_in(die, DW_AT_addr_base, DW_AT_GNU_addr_base), 1);
    lists->section = linked->of[lists->version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
    lists->base = base_in(die, DW_AT_rnglists_base, DW_AT_GNU_ranges_base);
    return skeleton;
}

static bool find_die(struct split_unit *unit, uint64_t wanted)
{
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(unit->view.dwarf, at, &at, NULL, NULL, &unit->die, NULL) == 0;) {
        uint8_t type;
        uint64_t id;
        if (dwarf_cu_info(at, NULL, &type, NULL, NULL, &id, NULL, NULL) == 0 &&
            type == DW_UT_split_compile && id == wanted)
            return true;
    }
    return false;
}

static bool take_from(struct split_unit *unit, const struct dwarf_sections *file,
                      const struct skeleton *skeleton)
{
    struct dwarf_bytes bytes = file->bytes;
    if (!dwarf_sections_have(file, DEBUG_INFO) ||
        (dwarf_sections_have(file, DEBUG_CU_INDEX) && !package_index_select(&bytes, skeleton->id)))
        return false;
    bytes.of[DEBUG_ADDR] = skeleton->range_lists.addresses;
    // A package mixes all units' types in this section, and we never follow a reference to them.
    bytes.of[DEBUG_TYPES] = cursor_over("", 0);
    AUTO_ERROR struct error *error = dwarf_view_init(&unit->view, &bytes);
    if (error || !find_die(unit, skeleton->id)) {
        dwarf_view_deinit(&unit->view);
        return false;
    }
    unit->range_lists = skeleton->range_lists;
    // With DWARF 4, and with GCC 10, the range lists stay in the binary.
    if (unit->range_lists.version >= 5 && cursor_left(&bytes.of[DEBUG_RNGLISTS])) {
        unit->range_lists.section = bytes.of[DEBUG_RNGLISTS];
        unit->range_lists.base = unit->range_lists.offset_size == sizeof(uint32_t)
                                     ? RANGE_LISTS_HEADER_32
                                     : RANGE_LISTS_HEADER_64;
    }
    return true;
}

static void add_package_named_after(const struct companions *companions, const char *path,
                                    string_list *paths)
{
    AUTO_FREE char *name = xasprintf("%s.dwp", path);
    companions_by_name(companions, name, NULL, paths);
}

static struct error *open_packages(struct dwarf_file *file)
{
    file->has_sought_packages = true;
    const struct companions *companions = &file->companions;
    AUTO(string_list_free) string_list paths = {0};
    if (companions->image->package_path)
        vector_push(&paths, xstrdup(companions->image->package_path));
    add_package_named_after(companions, companions->image->path, &paths);
    if (companions->debug_file)
        add_package_named_after(companions, companions->debug_file->path, &paths);
    companions_by_id(companions, companions->image->build_id, ".dwp", &paths);
    vector_each (path, &paths) {
        AUTO(dwarf_sections_deinit) struct dwarf_sections package = {0};
        TRY(dwarf_sections_open(&package, *path, DWARF_SPLIT));
        if (dwarf_sections_have(&package, DEBUG_CU_INDEX)) {
            vector_push(&file->packages, package);
            package = (struct dwarf_sections){0};
        }
    }
    return NULL;
}

static struct error *find_unit(struct split_unit *unit, struct dwarf_file *file, Dwarf_Die *die,
                               const char *name)
{
    struct skeleton skeleton = read_skeleton(&file->sections.bytes, die);
    if (!file->has_sought_packages)
        TRY(open_packages(file));
    vector_each (package, &file->packages) {
        if (take_from(unit, package, &skeleton))
            return NULL;
    }
    Dwarf_Attribute found;
    const char *directory = dwarf_formstring(dwarf_attr(die, DW_AT_comp_dir, &found));
    AUTO(string_list_free) string_list paths = {0};
    companions_by_name(&file->companions, name, directory, &paths);
    vector_each (path, &paths) {
        TRY(dwarf_sections_open(&unit->own_file, *path, DWARF_SPLIT));
        if (take_from(unit, &unit->own_file, &skeleton))
            return NULL;
        dwarf_sections_deinit(&unit->own_file);
    }
    return error_new("its split DWARF needs %s, or %s.dwp, of the same build; keep the .dwo "
                     "files or the package, beside it or in a --debug-dir",
                     paths.items[0], basename(file->companions.image->path));
}

struct error *split_unit_open(struct dwarf_file *file, Dwarf_Die *skeleton,
                              struct split_unit **unit)
{
    *unit = NULL;
    Dwarf_Attribute found;
    const char *name =
        dwarf_formstring(either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &found));
    if (!name)
        return NULL;
    *unit = xcalloc(1, sizeof **unit);
    struct error *error = find_unit(*unit, file, skeleton, name);
    if (error)
        split_unit_close(TAKE(*unit));
    return error;
}

void split_unit_close(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_view_deinit(&unit->view);
    dwarf_sections_deinit(&unit->own_file);
    free(unit);
}
