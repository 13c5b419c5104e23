#include "elf/debug_info/debug_info.h"

#include "base/text.h"
#include "elf/debug_info/line_table.h"
#include "elf/debug_info/split_unit.h"

#include <dwarf.h>
#include <sys/param.h>

enum {
    UNITS_IN_MEMORY = 32,
    STEPS_TO_A_CLASS = 8, // through a parameter, a pointer and their qualifiers
    STEPS_TO_A_DECLARATION = 16,
    NESTING_LIMIT = 2000,      // of DIEs
    AT_DISCRIMINATOR = 0x2136, // DW_AT_GNU_discriminator, which older headers lack
};

// A range of code, and the unit or subprogram that owns it. Lists are sorted by start.
struct span {
    struct code_range range;
    size_t order; // of two that start together, the earlier one counts
    void *owner;
};

typedef VECTOR(struct span) span_list;

struct subprogram {
    struct source_function function;
    const struct unit *unit;
    Dwarf_Die die;
    VECTOR(struct scope *) inlined;
    // The innermost scope of each byte, part after part. Built on first use.
    const struct scope **scopes;
};

struct unit {
    Dwarf_Die die;
    struct split_unit *split; // NULL without split DWARF
    Dwarf_Die body; // holds its functions: `die`, or the split unit's; unset if that is missing
    enum compiler compiler;
    unsigned gcc_version;
    bool is_read, is_searched_deeply;
    line_table lines;
    struct cursor line_program;
    bool has_read_files;
    string_list files;
    VECTOR(struct subprogram *) subprograms;
    span_list spans;
};

struct debug_info {
    const struct elf_image *image;
    struct dwarf_file file;
    VECTOR(struct unit *) units;
    span_list spans;
    unsigned compilers;
    struct error *error;
};

static void note_damage(struct debug_info *info, const char *cause)
{
    if (!info->error)
        info->error = error_new(
            "its DWARF cannot be read (%s); check it with llvm-dwarfdump --verify", cause);
}

static void add_stated_ranges(struct debug_info *info, const struct unit *unit, Dwarf_Die *die,
                              range_list *ranges)
{
    Dwarf_Attribute list;
    if (unit->split && dwarf_attr(die, DW_AT_ranges, &list)) {
        if (!range_lists_read(&unit->split->range_lists, &list, ranges))
            note_damage(info, "a list of ranges is malformed");
        return;
    }
    Dwarf_Addr base = 0;
    struct code_range range;
    ptrdiff_t at = 0;
    while ((at = dwarf_ranges(die, at, &base, &range.start.v, &range.end.v)) > 0)
        vector_push(ranges, range);
    if (at < 0)
        note_damage(info, dwarf_errmsg(-1));
}

// The ranges of a DIE that the linker kept.
static range_list ranges_of(struct debug_info *info, const struct unit *unit, Dwarf_Die *die)
{
    range_list ranges = {0};
    add_stated_ranges(info, unit, die, &ranges);
    size_t kept = 0;
    vector_each (range, &ranges) {
        if (range->start.v < range->end.v && elf_image_is_code(info->image, range->start) &&
            elf_image_is_code(info->image, (link_addr){range->end.v - 1}))
            ranges.items[kept++] = *range;
    }
    ranges.count = kept;
    return ranges;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return COMPARE(a->range.start.v, b->range.start.v) ?: COMPARE(b->order, a->order);
}

static void *owner_of(const span_list *spans, link_addr address)
{
    const struct span *span = vector_floor(spans, range.start.v, address.v);
    return span && address.v < span->range.end.v ? span->owner : NULL;
}

static uint32_t number_in(Dwarf_Attribute *attribute)
{
    Dwarf_Word value = 0;
    return attribute && dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : 0;
}

// An attribute of the DIE, or of its abstract origin or specification. Unlike
// dwarf_attr_integrate(), this follows references into a dwz file, and reports broken ones.
static Dwarf_Attribute *inherited(struct debug_info *info, const Dwarf_Die *start, unsigned name,
                                  Dwarf_Attribute *found)
{
    Dwarf_Die die = *start;
    for (int steps = 0; steps < STEPS_TO_A_DECLARATION; steps++) {
        if (dwarf_attr(&die, name, found))
            return found;
        if (!dwarf_attr(&die, DW_AT_abstract_origin, found) &&
            !dwarf_attr(&die, DW_AT_specification, found))
            return NULL;
        if (!dwarf_file_follow(&info->file, found, &die))
            break;
    }
    note_damage(info, "a reference to a declaration leads nowhere");
    return NULL;
}

// GCC gives a lambda or an implicit member no line, but gives one to the type of its object.
static uint32_t line_of_class(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Attribute found;
    Dwarf_Die die;
    Dwarf_Attribute *next = inherited(info, function, DW_AT_object_pointer, &found);
    for (int steps = 0;
         steps < STEPS_TO_A_CLASS && next && dwarf_file_follow(&info->file, next, &die); steps++) {
        if (dwarf_tag(&die) == DW_TAG_structure_type || dwarf_tag(&die) == DW_TAG_class_type)
            return number_in(inherited(info, &die, DW_AT_decl_line, &found));
        next = inherited(info, &die, DW_AT_type, &found);
    }
    return 0;
}

static struct scope scope_of(struct debug_info *info, const struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Attribute found;
    Dwarf_Attribute *name = inherited(info, die, DW_AT_linkage_name, &found);
    if (!name)
        name = inherited(info, die, DW_AT_MIPS_linkage_name, &found);
    if (!name)
        name = inherited(info, die, DW_AT_name, &found);
    const char *text = dwarf_formstring(name);
    if (name && !text)
        note_damage(info, "a function's name is missing");
    struct scope scope = {.name = text ?: "", .gcc_version = unit->gcc_version};
    scope.first_line = number_in(inherited(info, die, DW_AT_decl_line, &found));
    if (!scope.first_line && unit->compiler == COMPILER_GCC)
        scope.first_line = line_of_class(info, die);
    // Profile lines are relative to the first line, so a function without one is left out.
    if (!scope.first_line && unit->compiler == COMPILER_LLVM &&
        !inherited(info, die, DW_AT_artificial, &found))
        scope.name = "";
    scope.is_wrapper = unit->compiler == COMPILER_OTHER && dwarf_hasattr(die, DW_AT_trampoline);
    scope.call.line = number_in(dwarf_attr(die, DW_AT_call_line, &found));
    scope.call.discriminator = number_in(dwarf_attr(die, AT_DISCRIMINATOR, &found));
    return scope;
}

static void add_subprogram(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
    AUTO_VECTOR range_list ranges = ranges_of(info, unit, die);
    if (!ranges.count)
        return;
    struct subprogram *subprogram = xcalloc(1, sizeof *subprogram);
    subprogram->unit = unit;
    subprogram->die = *die;
    vector_each (range, &ranges) {
        vector_push(&subprogram->function.parts, *range);
        vector_push(&unit->spans, (struct span){*range, unit->spans.count, subprogram});
    }
    vector_push(&unit->subprograms, subprogram);
}

// Returns as dwarf_child() does.
static int first_child(struct debug_info *info, Dwarf_Die *parent, int depth, Dwarf_Die *child)
{
    if (depth < NESTING_LIMIT)
        return dwarf_child(parent, child);
    note_damage(info, "its scopes nest beyond the limit of 2,000");
    return 1;
}

// NOLINTBEGIN(misc-no-recursion): bounded by NESTING_LIMIT

// The first search looks only at the top level and in namespaces, which is fast and finds nearly
// all functions. The deep search adds those that rustc and GCC nest in types.
static void find_subprograms(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                             bool is_nested, int depth)
{
    Dwarf_Die die;
    int status = first_child(info, parent, depth, &die);
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        // The first search has found those that are not nested.
        if (tag == DW_TAG_subprogram && is_nested == unit->is_searched_deeply)
            add_subprogram(info, unit, &die);
        if (tag == DW_TAG_namespace)
            find_subprograms(info, unit, &die, is_nested, depth + 1);
        else if (unit->is_searched_deeply && tag != DW_TAG_inlined_subroutine)
            find_subprograms(info, unit, &die, true, depth + 1);
    }
    if (status < 0)
        note_damage(info, dwarf_errmsg(-1));
}

static void assign_scope(struct subprogram *subprogram, struct code_range range,
                         const struct scope *scope)
{
    const struct scope **scopes = subprogram->scopes;
    vector_each (part, &subprogram->function.parts) {
        for (uint64_t at = MAX(range.start.v, part->start.v); at < MIN(range.end.v, part->end.v);
             at++)
            scopes[at - part->start.v] = scope;
        scopes += part->end.v - part->start.v;
    }
}

static void find_inlined_calls(struct debug_info *info, struct subprogram *subprogram,
                               Dwarf_Die *parent, const struct scope *caller, int depth)
{
    Dwarf_Die die;
    int status = first_child(info, parent, depth, &die);
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block)
            find_inlined_calls(info, subprogram, &die, caller, depth + 1);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        struct scope *scope = xcalloc(1, sizeof *scope);
        *scope = scope_of(info, subprogram->unit, &die);
        scope->caller = caller;
        vector_push(&subprogram->inlined, scope);
        AUTO_VECTOR range_list ranges = ranges_of(info, subprogram->unit, &die);
        vector_each (range, &ranges)
            assign_scope(subprogram, *range, scope);
        find_inlined_calls(info, subprogram, &die, scope, depth + 1);
    }
    if (status < 0)
        note_damage(info, dwarf_errmsg(-1));
}

// NOLINTEND(misc-no-recursion)

static void identify_compiler(struct unit *unit)
{
    Dwarf_Attribute attribute;
    const char *producer =
        dwarf_formstring(dwarf_attr(&unit->body, DW_AT_producer, &attribute)) ?: "";
    // Such as "GNU C++17 14.2.0 -O2", whose options may name anything.
    const char *version =
        text_starts_with(producer, "GNU ") ? strchr(producer + strlen("GNU "), ' ') : NULL;
    if (version && !text_starts_with(producer, "GNU AS ")) {
        unit->compiler = COMPILER_GCC;
        unit->gcc_version = (unsigned)strtoul(version, NULL, 10);
    } else if (strstr(producer, "clang") || strstr(producer, "LLVM")) {
        unit->compiler = COMPILER_LLVM;
    } else {
        unit->compiler = COMPILER_OTHER;
    }
}

static void search_unit(struct debug_info *info, struct unit *unit)
{
    find_subprograms(info, unit, &unit->body, false, 0);
    vector_sort(&unit->spans, compare_spans);
}

static void read_unit(struct debug_info *info, struct unit *unit)
{
    unit->is_read = true;
    dwarf_file_release_pages(&info->file);
    struct error *error = split_unit_open(&info->file, &unit->die, &unit->split);
    if (error) {
        info->error = error_first(info->error, error);
        return;
    }
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) != 0)
        return;
    struct cursor program = info->file.sections.bytes.of[DEBUG_LINE];
    cursor_take(&program, offset, 1);
    unit->line_program = program;
    if (!line_table_read(&unit->lines, program, info->image))
        note_damage(info, "a line table is malformed");
    unit->body = unit->split ? unit->split->die : unit->die;
    identify_compiler(unit);
    info->compilers |= unit->compiler;
    search_unit(info, unit);
}

static struct scope outermost_scope(struct debug_info *info, struct subprogram *subprogram)
{
    const struct unit *unit = subprogram->unit;
    struct scope scope = scope_of(info, unit, &subprogram->die);
    // GCC states no line for a function that it made, as of a coroutine or an OpenMP region.
    if (!scope.first_line && unit->compiler == COMPILER_GCC)
        scope.first_line =
            line_table_opening_line(&unit->lines, subprogram->function.parts.items[0].start);
    return scope;
}

static struct subprogram *subprogram_at(struct debug_info *info, link_addr address)
{
    struct unit *unit = owner_of(&info->spans, address);
    if (!unit)
        return NULL;
    if (!unit->is_read)
        read_unit(info, unit);
    struct subprogram *subprogram = owner_of(&unit->spans, address);
    if (!subprogram && unit->body.addr && !unit->is_searched_deeply) {
        unit->is_searched_deeply = true;
        search_unit(info, unit);
        subprogram = owner_of(&unit->spans, address);
    }
    if (subprogram && !subprogram->function.scope.name)
        subprogram->function.scope = outermost_scope(info, subprogram);
    return subprogram && *subprogram->function.scope.name ? subprogram : NULL;
}

const struct source_function *debug_info_function(struct debug_info *info, link_addr address)
{
    const struct subprogram *subprogram = subprogram_at(info, address);
    return subprogram ? &subprogram->function : NULL;
}

struct source_place debug_info_place(struct debug_info *info, link_addr address)
{
    struct subprogram *subprogram = subprogram_at(info, address);
    if (!subprogram)
        return (struct source_place){0};
    size_t size = 0, index = 0;
    vector_each (part, &subprogram->function.parts) {
        if (address.v - part->start.v < part->end.v - part->start.v)
            index = size + address.v - part->start.v;
        if (part->end.v - part->start.v > (size_t)info->image->status.st_size - size) {
            note_damage(info, "a function is larger than the file");
            return (struct source_place){0};
        }
        size += part->end.v - part->start.v;
    }
    const struct scope *own = &subprogram->function.scope;
    if (!subprogram->scopes) {
        subprogram->scopes = (const struct scope **)xcalloc(size, sizeof *subprogram->scopes);
        find_inlined_calls(info, subprogram, &subprogram->die, own, 0);
    }
    return (struct source_place){subprogram->scopes[index] ?: own,
                                 line_table_find(&subprogram->unit->lines, address)};
}

const char *debug_info_line(struct debug_info *info, link_addr address, uint32_t *line)
{
    struct unit *unit = owner_of(&info->spans, address);
    if (!unit)
        return NULL;
    if (!unit->is_read)
        read_unit(info, unit);
    const struct line_row *row = vector_floor(&unit->lines, address.v, address.v);
    if (!row || !row->position.line)
        return NULL;
    if (!unit->has_read_files) {
        unit->has_read_files = true;
        Dwarf_Attribute attribute;
        line_table_read_files(&unit->files, unit->line_program, &info->file.sections.bytes,
                              dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute)));
    }
    *line = row->position.line;
    return row->file < unit->files.count ? unit->files.items[row->file] : NULL;
}

// Takes the ranges from each unit's DIE, since clang writes no .debug_aranges.
static void index_units(struct debug_info *info)
{
    Dwarf_Die die;
    uint8_t type;
    int status;
    for (Dwarf_CU *at = NULL; (status = dwarf_get_units(info->file.view.dwarf, at, &at, NULL, &type,
                                                        &die, NULL)) == 0;) {
        // libdw takes a DWARF 4 skeleton that has children for a split unit.
        if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
            continue;
        struct unit *unit = xcalloc(1, sizeof *unit);
        unit->die = die;
        vector_push(&info->units, unit);
        if (info->units.count % UNITS_IN_MEMORY == 0)
            dwarf_file_release_pages(&info->file);
        AUTO_VECTOR range_list ranges = ranges_of(info, unit, &die);
        vector_each (range, &ranges)
            vector_push(&info->spans, (struct span){*range, info->spans.count, unit});
    }
    if (status < 0)
        note_damage(info, dwarf_errmsg(-1));
    vector_sort(&info->spans, compare_spans);
}

struct error *debug_info_open(const struct elf_image *image, const string_list *debug_directories,
                              struct debug_info **result)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->image = image;
    struct error *error = dwarf_file_open(&info->file, image, debug_directories);
    if (error) {
        debug_info_close(info);
        return error;
    }
    index_units(info);
    *result = info;
    return NULL;
}

static void subprogram_destroy(struct subprogram *subprogram)
{
    vector_each (scope, &subprogram->inlined)
        free(*scope);
    vector_free(&subprogram->inlined);
    vector_free(&subprogram->function.parts);
    free((void *)subprogram->scopes);
    free(subprogram);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    vector_each (slot, &info->units) {
        struct unit *unit = *slot;
        vector_each (subprogram, &unit->subprograms)
            subprogram_destroy(*subprogram);
        vector_free(&unit->subprograms);
        vector_free(&unit->spans);
        vector_free(&unit->lines);
        string_list_free(&unit->files);
        split_unit_close(unit->split);
        free(unit);
    }
    vector_free(&info->units);
    vector_free(&info->spans);
    dwarf_file_deinit(&info->file);
    error_free(info->error);
    free(info);
}

struct error *debug_info_check(struct debug_info *info)
{
    return error_first(dwarf_file_check(&info->file), TAKE(info->error));
}

unsigned debug_info_compilers(const struct debug_info *info)
{
    return info->compilers;
}
