// In compiled code rdi is the CPU and rsi its memory. rax holds a source, rcx a target, and rdx an
// address: first the thread's, then that of our copy.
#include "collector/lookahead/x86_64/compiler.h"

#include "collector/lookahead/pages/arena.h"
#include "collector/lookahead/x86_64/interpret.h"

enum {
    HOT_BYTES = 48 << 20,
    COLD_BYTES = 16 << 20,
    LONGEST_TEMPLATE = 128,
};

// ModRM bytes, as (reg field, r/m field).
enum {
    RCX_RAX = 0xc8,
    RCX_RDX = 0xca,
    RCX_MEMORY = 0x0a,
    RAX_MEMORY = 0x02,
};

// ---- Pieces of templates

static void put_cpu_field(struct assembler *code, unsigned number, size_t offset)
{
    if (offset < 128) {
        PUT(code, (uint8_t)(0x40 | number << 3 | RDI), (uint8_t)offset);
    } else {
        PUT(code, (uint8_t)(0x80 | number << 3 | RDI));
        put_32(code, (int32_t)offset);
    }
}

static void load(struct assembler *code, unsigned real, unsigned modelled)
{
    PUT(code, 0x48, 0x8b);
    put_cpu_field(code, real, offsetof(struct cpu, registers.general) + (size_t)8 * modelled);
}

static void store(struct assembler *code, unsigned real, unsigned modelled)
{
    PUT(code, 0x48, 0x89);
    put_cpu_field(code, real, offsetof(struct cpu, registers.general) + (size_t)8 * modelled);
}

// lea, which leaves the flags alone.
static void add_constant(struct assembler *code, unsigned real, int32_t value)
{
    if (!value)
        return;
    bool small = value == (int8_t)value;
    PUT(code, 0x48, 0x8d, (uint8_t)((small ? 0x40 : 0x80) | real << 3 | real));
    put_bytes(code, &value, small ? 1 : 4);
}

static void load_sum(struct assembler *code, unsigned real, unsigned modelled, int32_t value)
{
    if (modelled == ZERO) {
        PUT(code, 0x48, 0xc7, (uint8_t)(0xc0 | real));
        put_32(code, value);
    } else {
        load(code, real, modelled);
        add_constant(code, real, value);
    }
}

static void load_address(struct assembler *code, const struct uop *uop)
{
    load_sum(code, RDX, uop->base, uop->displacement);
    if (uop->index == ZERO)
        return;
    load(code, RAX, uop->index);
    PUT(code, 0x48, 0x8d, 0x14, (uint8_t)(uop->scale << 6 | RDX)); // lea (%rdx, %rax, scale), %rdx
}

static void put_width(struct assembler *code, enum width width)
{
    if (width == WORD || width == QWORD)
        PUT(code, width == WORD ? 0x66 : 0x48);
}

// `opcode` is that of the 8-bit form.
static void put_sized(struct assembler *code, enum width width, unsigned opcode, unsigned modrm)
{
    put_width(code, width);
    PUT(code, (uint8_t)(opcode + (width != BYTE)), (uint8_t)modrm);
}

static void put_flags_in(struct assembler *code)
{
    PUT(code, 0x0f, 0xb7); // movzwl
    put_cpu_field(code, RAX, offsetof(struct cpu, registers.flags));
    PUT(code, 0x04, 0x7f, 0x9e); // add $0x7f, %al; sahf
}

// Overwrites rax.
static void need_flags(struct compiler *compiler)
{
    if (!compiler->flags_in_cpu)
        put_flags_in(&compiler->hot);
    compiler->flags_in_cpu = true;
}

static unsigned family_of(const struct uop *uop)
{
    return uop->operation < OP_MOV_WIDE ? uop->operation & ~3U : uop->operation;
}

static bool flags_are_needed_after(const struct uop *uop)
{
    for (;;) {
        unsigned family = family_of(++uop);
        if (family < OP_MOV)
            return false;
        bool ignores_flags = family <= OP_LEA ||
                             (family >= OP_ZERO_EXTEND && family <= OP_MOV_WIDE) ||
                             family == OP_PUSH || family == OP_POP;
        if (!ignores_flags)
            return true;
    }
}

static void keep_flags(struct compiler *compiler, const struct uop *uop)
{
    compiler->flags_in_cpu = true;
    if (!flags_are_needed_after(uop))
        return;
    PUT(&compiler->hot, 0x9f, 0x0f, 0x90, 0xc0, 0x66, 0x89); // lahf; seto %al; movw
    put_cpu_field(&compiler->hot, RAX, offsetof(struct cpu, registers.flags));
}

// Calls or jumps to a routine that takes a uop.
static void put_handover(const struct compiler *compiler, struct assembler *code, uint8_t opcode,
                         const uint8_t *routine, const struct uop *uop)
{
    PUT(code, 0xb9); // mov to ecx
    put_32(code, (int32_t)((const char *)uop - (const char *)compiler->uops));
    PUT(code, opcode);
    put_distance(code, routine);
}

// As tlb_find(), from rdx to rdx. A miss has the interpreter run the uop; compile_one() then leads
// back to the next.
static void find_memory(struct compiler *compiler, const struct uop *uop, enum width width,
                        bool writes)
{
    _Static_assert(sizeof(struct tlb_entry) == 16 && TLB_ENTRIES == 256, "the template assumes so");
    struct assembler *code = &compiler->hot;
    int32_t tlb = writes ? offsetof(struct memory, writable) : offsetof(struct memory, readable);
    PUT(code, 0x89, 0xd0, 0xc1, 0xe8, 8, 0x25, 0xf0, 0x0f, 0, 0); // eax = edx >> 8 & 0xff0
    PUT(code, 0x48, 0x8d, 0x4a, (uint8_t)((1 << width) - 1));     // rcx = the last byte
    PUT(code, 0x48, 0x81, 0xe1, 0, 0xf0, 0xff, 0xff);             // rcx &= -4096
    PUT(code, 0x48, 0x3b, 0x8c, 0x06);                            // cmp tlb(%rsi, %rax), %rcx
    put_32(code, tlb);
    PUT(code, 0x0f, 0x85); // jne
    put_distance(code, compiler->cold.address);
    PUT(code, 0x48, 0x29, 0xca, 0x48, 0x03, 0x94, 0x06); // rdx = rdx - rcx + tlb.bytes
    put_32(code, tlb + (int32_t)offsetof(struct tlb_entry, bytes));
    put_handover(compiler, &compiler->cold, 0xe8, compiler->step, uop);
    compiler->flags_in_cpu = false;
}

// ---- Templates

// The arithmetic families, and MOV.
static void compile_two_operands(struct compiler *compiler, const struct uop *uop, enum width width)
{
    // In the order of SIZED_OPERATIONS, each as `op reg, r/m8`.
    static const uint8_t opcodes[] = {0x00, 0x08, 0x20, 0x28, 0x30, 0x38, 0x84, 0x88};
    struct assembler *code = &compiler->hot;
    unsigned form = family_of(uop) % (3 * WIDTHS), first = family_of(uop) - form;
    unsigned opcode = opcodes[first / (3 * WIDTHS)];
    bool writes = first != OP_CMP && first != OP_TEST;
    if (form) {
        load_address(code, uop);
        find_memory(compiler, uop, width, writes && form == INTO_MEMORY);
    }
    if (form != FROM_MEMORY)
        load_sum(code, RAX, uop->source, uop->immediate);
    if (form == INTO_MEMORY) {
        put_sized(code, width, opcode, RAX_MEMORY);
    } else {
        if (first != OP_MOV || width < DWORD)
            load(code, RCX, uop->target);
        put_sized(code, width, first == OP_TEST ? opcode : opcode + 2, form ? RCX_MEMORY : RCX_RAX);
        if (writes)
            store(code, RCX, uop->target);
    }
    if (first != OP_MOV)
        keep_flags(compiler, uop);
}

static void compile_lea(struct assembler *code, const struct uop *uop, enum width width)
{
    load_address(code, uop);
    if (width < DWORD)
        load(code, RCX, uop->target);
    put_sized(code, width, 0x8a, RCX_RDX);
    store(code, RCX, uop->target);
}

// `digit` selects the instruction within the group of `opcode`.
static void compile_one_operand(struct compiler *compiler, const struct uop *uop, enum width width,
                                unsigned opcode, unsigned digit)
{
    struct assembler *code = &compiler->hot;
    need_flags(compiler);
    if (opcode == 0xd2)
        load_sum(code, RCX, uop->source, uop->immediate);
    load(code, RDX, uop->target);
    put_sized(code, width, opcode, 0xc0 | digit << 3 | RDX);
    store(code, RDX, uop->target);
    keep_flags(compiler, uop);
}

static void compile_extension(struct compiler *compiler, const struct uop *uop, enum width width)
{
    struct assembler *code = &compiler->hot;
    unsigned family = family_of(uop);
    bool loads = family == OP_ZERO_EXTEND_FROM || family == OP_SIGN_EXTEND_FROM;
    bool is_signed = family >= OP_SIGN_EXTEND;
    if (loads) {
        load_address(code, uop);
        find_memory(compiler, uop, width, false);
    } else {
        load(code, RAX, uop->source);
    }
    put_width(code, is_signed && !uop->detail ? QWORD : DWORD);
    if (width == DWORD)
        PUT(code, 0x63); // there is no zero extension from 32 bits
    else
        PUT(code, 0x0f, (uint8_t)((is_signed ? 0xbe : 0xb6) + width));
    PUT(code, loads ? RCX_MEMORY : RCX_RAX);
    store(code, RCX, uop->target);
}

static void compile_conditional(struct compiler *compiler, const struct uop *uop, enum width width)
{
    struct assembler *code = &compiler->hot;
    need_flags(compiler);
    load(code, RCX, uop->target);
    if (uop->operation == OP_SET) {
        PUT(code, 0x0f, 0x90 | uop->detail, 0xc0 | RCX);
    } else {
        load(code, RAX, uop->source);
        put_width(code, width);
        PUT(code, 0x0f, 0x40 | uop->detail, RCX_RAX);
    }
    store(code, RCX, uop->target);
}

static void compile_stack(struct compiler *compiler, const struct uop *uop)
{
    struct assembler *code = &compiler->hot;
    bool pushes = uop->operation == OP_PUSH;
    load_sum(code, RDX, RSP, pushes ? -8 : 0);
    find_memory(compiler, uop, QWORD, pushes);
    if (pushes)
        load_sum(code, RAX, uop->source, uop->immediate);
    put_sized(code, QWORD, pushes ? 0x88 : 0x8a, RAX_MEMORY);
    PUT(code, 0x48, 0x83); // sub or add
    put_cpu_field(code, pushes ? 5 : 0, offsetof(struct cpu, registers.general[RSP]));
    PUT(code, 8);
    if (!pushes)
        store(code, RAX, uop->target);
}

static void compile_conditional_jump(struct compiler *compiler, const struct uop *uop)
{
    need_flags(compiler);
    // Jumps over the block's exit, which stays in the hot code as the branch is often taken.
    PUT(&compiler->hot, 0x70 | (uop->detail ^ 1), 10);
    put_handover(compiler, &compiler->hot, 0xe9, compiler->exits[OP_JUMP], uop);
}

static void compile_body(struct compiler *compiler, const struct uop *uop)
{
    static const struct {
        uint8_t opcode, digit;
    } one_operand[OP_CMOV] = {[OP_INC] = {0xfe, 0}, [OP_DEC] = {0xfe, 1}, [OP_NEG] = {0xf6, 3},
                              [OP_NOT] = {0xf6, 2}, [OP_SHL] = {0xd2, 4}, [OP_SHR] = {0xd2, 5},
                              [OP_SAR] = {0xd2, 7}};
    unsigned family = family_of(uop);
    enum width width = (enum width)(uop->operation - family);
    if (family < OP_LEA) {
        compile_two_operands(compiler, uop, width);
    } else if (family == OP_LEA) {
        compile_lea(&compiler->hot, uop, width);
    } else if (family < OP_CMOV) {
        compile_one_operand(compiler, uop, width, one_operand[family].opcode,
                            one_operand[family].digit);
    } else if (family == OP_CMOV || family == OP_SET) {
        compile_conditional(compiler, uop, width);
    } else if (family >= OP_ZERO_EXTEND && family < OP_MOV_WIDE) {
        compile_extension(compiler, uop, width);
    } else if (family == OP_MOV_WIDE) {
        PUT(&compiler->hot, 0x48, 0xb8);
        put_64(&compiler->hot, uop->wide);
        store(&compiler->hot, RAX, uop->target);
    } else if (family == OP_PUSH || family == OP_POP) {
        compile_stack(compiler, uop);
    } else if (family == OP_JUMP_IF) {
        compile_conditional_jump(compiler, uop);
    } else if (family >= OP_END) {
        // For OP_JUMP_IF_COUNT, the interpreter goes on with the rest of the block.
        put_handover(compiler, &compiler->hot, 0xe9, compiler->exits[family], uop);
    } else {
        put_handover(compiler, &compiler->hot, 0xe8, compiler->step, uop);
        compiler->flags_in_cpu = true;
    }
}

static void compile_one(struct compiler *compiler, const struct uop *uop)
{
    const uint8_t *miss = compiler->cold.address;
    compile_body(compiler, uop);
    if (compiler->cold.address == miss)
        return;
    PUT(&compiler->cold, 0xe9);
    put_distance(&compiler->cold, compiler->hot.address);
}

code_offset compiler_add(struct compiler *compiler, const struct uop *first, const struct uop *end)
{
    const uint8_t *space = compiler->space.executable;
    ptrdiff_t most = (end - first) * LONGEST_TEMPLATE;
    if (compiler->hot.address - space + most > HOT_BYTES ||
        compiler->cold.address - space + most > HOT_BYTES + COLD_BYTES)
        return 0;
    code_offset offset = (code_offset)(compiler->hot.address - space);
    compiler->flags_in_cpu = false;
    const uint8_t *cold = compiler->cold.address;
    for (const struct uop *uop = first; uop < end; uop++)
        compile_one(compiler, uop);
    // Maps the pages where they will run, which would otherwise happen during a stop.
    arena_warm(space + offset, (size_t)(compiler->hot.address - space) - offset);
    arena_warm(cold, (size_t)(compiler->cold.address - cold));
    return offset;
}

// ---- Routines that compiled code enters with a uop's offset in ecx

// Leaves the uop in rsi, and the function in rax.
static void put_arguments(struct compiler *compiler, uintptr_t function)
{
    PUT(&compiler->hot, 0x48, 0xbe);
    put_64(&compiler->hot, (uintptr_t)compiler->uops);
    PUT(&compiler->hot, 0x48, 0x01, 0xce, 0x48, 0xb8); // add %rcx, %rsi; movabs to rax
    put_64(&compiler->hot, function);
}

// Runs the uop and returns with the flags in the real CPU, or leaves the block with NULL.
static void put_step(struct compiler *compiler)
{
    struct assembler *code = &compiler->hot;
    compiler->step = code->address;
    PUT(code, 0x57, 0x56); // push %rdi; push %rsi
    put_arguments(compiler, (uintptr_t)interpret_one);
    PUT(code, 0xff, 0xd0, 0x5e, 0x5f); // call *%rax; pop %rsi; pop %rdi
    PUT(code, 0x84, 0xc0, 0x75, 4);    // test %al, %al; jnz past the next line
    PUT(code, 0x58, 0x31, 0xc0, 0xc3); // pop %rax; xor %eax, %eax; ret
    put_flags_in(code);
    PUT(code, 0xc3);
}

void compiler_forget(struct compiler *compiler)
{
    const struct code_space *space = &compiler->space;
    compiler->hot = (struct assembler){space->writable, space->executable};
    compiler->cold = (struct assembler){space->writable + HOT_BYTES, space->executable + HOT_BYTES};
    put_step(compiler);
    // An indirect jump for each operation, so that each has one target and is well predicted.
    for (unsigned operation = OP_END; operation < OPERATION_COUNT; operation++) {
        compiler->exits[operation] = compiler->hot.address;
        put_arguments(compiler, (uintptr_t)interpret_handler((enum operation)operation));
        PUT(&compiler->hot, 0xff, 0xe0); // jmp *%rax
    }
}

bool compiler_init(struct compiler *compiler, const struct uop *uops)
{
    compiler->uops = uops;
    return code_space_init(&compiler->space, HOT_BYTES + COLD_BYTES, 0);
}
