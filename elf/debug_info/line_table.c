#include "elf/debug_info/line_table.h"

#include <dwarf.h>

struct line_header {
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    const uint8_t *operand_counts;
    struct file_tables files;
};

struct sequence {
    link_addr start;
    size_t first, end; // rows
};

struct line_machine {
    const struct elf_image *image;
    struct line_row state;
    line_table rows;
    VECTOR(struct sequence) sequences;
    size_t sequence_start;
};

// Leaves `in` over the unit's opcodes.
static bool read_header(struct cursor *in, struct line_header *header)
{
    uint64_t length = cursor_u32(in);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;
    if (offset_size == 8)
        length = cursor_u64(in);
    if (length > cursor_left(in))
        return false;
    in->end = in->at + length;
    uint64_t version = cursor_uint(in, 2);
    cursor_take(in, version >= 5 ? 2 : 0, 1); // the sizes of an address and a selector
    uint64_t header_length = cursor_uint(in, offset_size);
    struct cursor fields = *in;
    cursor_take(in, header_length, 1);
    header->instruction_size = cursor_u8(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1, 1); // operations in a bundle; the default is_stmt
    header->line_base = (int8_t)cursor_u8(&fields);
    header->line_range = cursor_u8(&fields);
    header->first_special = cursor_u8(&fields);
    header->operand_counts = cursor_take(&fields, (uint64_t)header->first_special - 1, 1);
    header->files = (struct file_tables){fields, (unsigned)version, offset_size};
    return !in->failed && !fields.failed && version >= 2 && version <= 5 && header->line_range;
}

// Of several rows at one address, the last describes the instruction.
static void add_row(line_table *rows, size_t first, struct line_row row)
{
    if (rows->count > first && rows->items[rows->count - 1].address.v == row.address.v) {
        const struct line_row *earlier = &rows->items[--rows->count];
        if (earlier->position.line)
            row.opening_line = earlier->opening_line;
    }
    vector_push(rows, row);
}

static void emit_row(struct line_machine *machine)
{
    machine->state.opening_line = machine->state.position.line;
    add_row(&machine->rows, machine->sequence_start, machine->state);
    machine->state.position.discriminator = 0;
}

static void end_sequence(struct line_machine *machine)
{
    machine->state.position = (struct source_position){0};
    emit_row(machine);
    size_t first = machine->sequence_start;
    link_addr start = machine->rows.items[first].address;
    if (elf_image_is_code(machine->image, start) && machine->rows.count > first + 1)
        vector_push(&machine->sequences, (struct sequence){start, first, machine->rows.count});
    else
        machine->rows.count = first;
    machine->sequence_start = machine->rows.count;
    machine->state = (struct line_row){.position.line = 1, .file = 1};
}

static void run_extended(struct line_machine *machine, struct cursor *in)
{
    uint64_t length = cursor_uleb(in);
    const void *bytes = cursor_take(in, length, 1);
    if (!bytes)
        return;
    struct cursor operands = cursor_over(bytes, length);
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->state.address.v = cursor_u64(&operands);
    else if (opcode == DW_LNE_set_discriminator)
        machine->state.position.discriminator = (uint32_t)cursor_uleb(&operands);
    in->failed |= operands.failed;
}

static void run_opcode(struct line_machine *machine, const struct line_header *header,
                       struct cursor *in)
{
    struct line_row *state = &machine->state;
    uint8_t opcode = cursor_u8(in);
    uint64_t step = header->instruction_size;
    if (opcode >= header->first_special) {
        int special = opcode - header->first_special;
        state->address.v += step * (uint64_t)(special / header->line_range);
        state->position.line += (uint32_t)(header->line_base + special % header->line_range);
        emit_row(machine);
        return;
    }
    switch (opcode) {
    case 0:
        run_extended(machine, in);
        break;
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        state->address.v += step * cursor_uleb(in);
        break;
    case DW_LNS_advance_line:
        state->position.line += (uint32_t)cursor_leb128(in, true);
        break;
    case DW_LNS_set_file:
        state->file = (uint32_t)cursor_uleb(in);
        break;
    case DW_LNS_const_add_pc:
        state->address.v +=
            step * (uint64_t)((UINT8_MAX - header->first_special) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        state->address.v += cursor_uint(in, 2);
        break;
    default:
        for (unsigned left = header->operand_counts[opcode - 1]; left; left--)
            cursor_uleb(in);
    }
}

static int compare_sequences(const void *left, const void *right)
{
    const struct sequence *a = left, *b = right;
    return COMPARE(a->start.v, b->start.v) ?: COMPARE(a->first, b->first);
}

bool line_table_read(line_table *table, struct cursor program, const struct elf_image *image)
{
    struct line_header header;
    if (!read_header(&program, &header))
        return false;
    struct line_machine machine = {.image = image, .state = {.position.line = 1, .file = 1}};
    while (cursor_left(&program) && !program.failed)
        run_opcode(&machine, &header, &program);
    vector_sort(&machine.sequences, compare_sequences);
    vector_each (sequence, &machine.sequences) {
        // Functions that the linker folded into one have a sequence each.
        if (table->count && table->items[table->count - 1].address.v > sequence->start.v)
            continue;
        for (size_t i = sequence->first; i < sequence->end; i++)
            add_row(table, 0, machine.rows.items[i]);
    }
    vector_free(&machine.rows);
    vector_free(&machine.sequences);
    return !program.failed;
}

struct source_position line_table_find(const line_table *table, link_addr address)
{
    const struct line_row *row = vector_floor(table, address.v, address.v);
    return row ? row->position : (struct source_position){0};
}

uint32_t line_table_opening_line(const line_table *table, link_addr address)
{
    const struct line_row *row = vector_floor(table, address.v, address.v);
    return row && row->address.v == address.v ? row->opening_line : 0;
}

void line_table_read_files(string_list *paths, struct cursor program,
                           const struct dwarf_bytes *sections, const char *unit_directory)
{
    struct line_header header;
    if (read_header(&program, &header))
        file_table_read(paths, header.files, sections, unit_directory);
}
