// Each handler ends by calling the next uop's, which the compiler turns into a jump. Where it does
// not, the depth is bounded by a block, and so by a page. Arithmetic runs the very instruction that
// it models, so that the flags are the CPU's own.
#include "collector/lookahead/x86_64/interpret.h"

#include "collector/lookahead/window/effort.h"
#include "collector/lookahead/x86_64/stubs.h"
#include "collector/lookahead/x86_64/xsave.h"

#include <string.h>

static handler *const HANDLERS[OPERATION_COUNT];

#define HANDLER(name) static const struct uop *run_##name(struct cpu *cpu, const struct uop *uop)
#define INLINE static inline __attribute__((always_inline))
#define REGISTER(number) (cpu->registers.general[number])
#define SOURCE (REGISTER(uop->source) + (uint64_t)(int64_t)uop->immediate)
#define NEXT HANDLERS[uop[1].operation](cpu, uop + 1)

// For each value of the flags, the condition codes that hold.
static uint16_t conditions[256];

void interpret_init(void)
{
    for (unsigned flags = 0; flags < 256; flags++) {
        bool carry = flags & 1, parity = flags & 4, overflow = flags & 8, zero = flags & 64;
        bool sign = flags & 128, less = sign != overflow;
        const bool holds[] = {overflow, carry,  zero, carry || zero,
                              sign,     parity, less, less || zero};
        for (unsigned code = 0; code < 16; code++)
            conditions[flags] |= (uint16_t)((holds[code / 2] != code % 2) << code);
    }
}

INLINE bool condition_holds(const struct cpu *cpu, const struct uop *uop)
{
    // Overflow takes a bit that lahf leaves clear.
    unsigned flags = cpu->registers.flags;
    return conditions[flags >> 8 | (flags & PACKED_OVERFLOW) << 3] >> uop->detail & 1;
}

INLINE run_addr address_of(const struct cpu *cpu, const struct uop *uop)
{
    return (run_addr){REGISTER(uop->base) + (REGISTER(uop->index) << uop->scale) +
                      (uint64_t)(int64_t)uop->displacement};
}

static const struct uop *end_window(struct cpu *cpu, enum window_end end)
{
    cpu->end = end;
    return NULL;
}

#define ACCESS(call)                                                                               \
    do {                                                                                           \
        if (__builtin_expect(!(call), 0))                                                          \
            return end_window(cpu, cpu->memory->failure);                                          \
    } while (0)

// Leaves the value in `cpu->loaded`, zero-extended.
INLINE bool load(struct cpu *cpu, run_addr address, size_t size)
{
    uint8_t *bytes;
    if (!tlb_find(cpu->memory->readable, address, size, &bytes)) {
        cpu->loaded = 0;
        return memory_read(cpu->memory, address, &cpu->loaded, size);
    }
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    cpu->loaded = value;
    return true;
}

__attribute__((noinline)) static bool store_slowly(struct cpu *cpu, run_addr address, size_t size,
                                                   uint64_t value)
{
    return memory_write(cpu->memory, address, &value, size);
}

INLINE bool store(struct cpu *cpu, run_addr address, size_t size, uint64_t value)
{
    uint8_t *bytes;
    if (!tlb_find(cpu->memory->writable, address, size, &bytes))
        return store_slowly(cpu, address, size, value);
    memcpy(bytes, &value, size);
    return true;
}

INLINE bool push(struct cpu *cpu, uint64_t value)
{
    return store(cpu, (run_addr){REGISTER(RSP) -= 8}, 8, value);
}

// ---- Operations with a width

#define TAKE_FLAGS "; lahf; seto %%al"

#define BINARY(instruction, type, left, right)                                                     \
    ({                                                                                             \
        type result = (type)(left);                                                                \
        packed_flags flags;                                                                        \
        __asm__(instruction " %2, %0" TAKE_FLAGS                                                   \
                : "+r"(result), "=a"(flags)                                                        \
                : "r"((type)(right))                                                               \
                : "cc");                                                                           \
        cpu->registers.flags = flags;                                                              \
        result;                                                                                    \
    })

// For instructions that leave some flags as they were.
#define WITH_FLAGS(instruction, type, operand, count)                                              \
    ({                                                                                             \
        type result = (type)(operand);                                                             \
        packed_flags flags = cpu->registers.flags;                                                 \
        __asm__("add $0x7f, %%al; sahf; " instruction " %0" TAKE_FLAGS                             \
                : "+d"(result), "+a"(flags)                                                        \
                : "c"((uint8_t)(count))                                                            \
                : "cc");                                                                           \
        cpu->registers.flags = flags;                                                              \
        result;                                                                                    \
    })

#define ARITHMETIC(name, instruction, writes, width, type)                                         \
    HANDLER(name##_##width)                                                                        \
    {                                                                                              \
        type value = BINARY(instruction, type, REGISTER(uop->target), SOURCE);                     \
        if (writes)                                                                                \
            cpu_write_register(cpu, uop->target, width, value);                                    \
        return NEXT;                                                                               \
    }                                                                                              \
    HANDLER(name##_FROM_##width)                                                                   \
    {                                                                                              \
        ACCESS(load(cpu, address_of(cpu, uop), sizeof(type)));                                     \
        type value = BINARY(instruction, type, REGISTER(uop->target), cpu->loaded);                \
        if (writes)                                                                                \
            cpu_write_register(cpu, uop->target, width, value);                                    \
        return NEXT;                                                                               \
    }                                                                                              \
    HANDLER(name##_INTO_##width)                                                                   \
    {                                                                                              \
        run_addr address = address_of(cpu, uop);                                                   \
        ACCESS(load(cpu, address, sizeof(type)));                                                  \
        type value = BINARY(instruction, type, cpu->loaded, SOURCE);                               \
        ACCESS(!(writes) || store(cpu, address, sizeof(type), value));                             \
        return NEXT;                                                                               \
    }

#define ASSIGNMENT(name, width, expression)                                                        \
    HANDLER(name)                                                                                  \
    {                                                                                              \
        cpu_write_register(cpu, uop->target, width, (uint64_t)(expression));                       \
        return NEXT;                                                                               \
    }

#define LOADING(name, type, width, expression)                                                     \
    HANDLER(name)                                                                                  \
    {                                                                                              \
        ACCESS(load(cpu, address_of(cpu, uop), sizeof(type)));                                     \
        cpu_write_register(cpu, uop->target, width, (uint64_t)(expression));                       \
        return NEXT;                                                                               \
    }

#define UNARY(name, instruction, width, type, count)                                               \
    ASSIGNMENT(name##_##width, width, WITH_FLAGS(instruction, type, REGISTER(uop->target), count))

#define SIGN_EXTENDED(type, value) ((uint64_t)(int64_t)(type)(value) & UINT64_MAX >> uop->detail)

#define SIZED_HANDLERS(width, type, signed_type)                                                   \
    ARITHMETIC(ADD, "add", true, width, type)                                                      \
    ARITHMETIC(OR, "or", true, width, type)                                                        \
    ARITHMETIC(AND, "and", true, width, type)                                                      \
    ARITHMETIC(SUB, "sub", true, width, type)                                                      \
    ARITHMETIC(XOR, "xor", true, width, type)                                                      \
    ARITHMETIC(CMP, "cmp", false, width, type)                                                     \
    ARITHMETIC(TEST, "test", false, width, type)                                                   \
    UNARY(INC, "inc", width, type, 0)                                                              \
    UNARY(DEC, "dec", width, type, 0)                                                              \
    UNARY(NEG, "neg", width, type, 0)                                                              \
    UNARY(SHL, "shl %%cl,", width, type, SOURCE)                                                   \
    UNARY(SHR, "shr %%cl,", width, type, SOURCE)                                                   \
    UNARY(SAR, "sar %%cl,", width, type, SOURCE)                                                   \
    ASSIGNMENT(NOT_##width, width, ~REGISTER(uop->target))                                         \
    ASSIGNMENT(MOV_##width, width, SOURCE)                                                         \
    ASSIGNMENT(LEA_##width, width, address_of(cpu, uop).v)                                         \
    ASSIGNMENT(CMOV_##width, width,                                                                \
               REGISTER(condition_holds(cpu, uop) ? uop->source : uop->target))                    \
    ASSIGNMENT(ZERO_EXTEND_##width, QWORD, (type)SOURCE)                                           \
    ASSIGNMENT(SIGN_EXTEND_##width, QWORD, SIGN_EXTENDED(signed_type, SOURCE))                     \
    LOADING(MOV_FROM_##width, type, width, cpu->loaded)                                            \
    LOADING(ZERO_EXTEND_FROM_##width, type, QWORD, cpu->loaded)                                    \
    LOADING(SIGN_EXTEND_FROM_##width, type, QWORD, SIGN_EXTENDED(signed_type, cpu->loaded))        \
    HANDLER(MOV_INTO_##width)                                                                      \
    {                                                                                              \
        ACCESS(store(cpu, address_of(cpu, uop), sizeof(type), SOURCE));                            \
        return NEXT;                                                                               \
    }                                                                                              \
    HANDLER(BIT_TEST_##width)                                                                      \
    {                                                                                              \
        uint64_t bit = REGISTER(uop->target) >> SOURCE % (8 * sizeof(type)) & 1;                   \
        cpu->registers.flags =                                                                     \
            (packed_flags)((cpu->registers.flags & ~PACKED_CARRY) | bit * PACKED_CARRY);           \
        return NEXT;                                                                               \
    }

SIZED_HANDLERS(BYTE, uint8_t, int8_t)
SIZED_HANDLERS(WORD, uint16_t, int16_t)
SIZED_HANDLERS(DWORD, uint32_t, int32_t)
SIZED_HANDLERS(QWORD, uint64_t, int64_t)

// ---- Other operations that stay in the block

ASSIGNMENT(MOV_WIDE, QWORD, uop->wide)
ASSIGNMENT(IMUL_32, DWORD, BINARY("imul", uint32_t, REGISTER(uop->target), SOURCE))
ASSIGNMENT(IMUL_64, QWORD, BINARY("imul", uint64_t, REGISTER(uop->target), SOURCE))
ASSIGNMENT(SET, BYTE, condition_holds(cpu, uop))
ASSIGNMENT(READ_FLAGS, QWORD, cpu_rflags(cpu) & ~(uint64_t)RFLAGS_RESUME)

HANDLER(WRITE_FLAGS)
{
    if ((SOURCE ^ cpu_rflags(cpu)) & ~(uint64_t)(RFLAGS_MODELLED | RFLAGS_RESUME))
        return end_window(cpu, END_UNSUPPORTED);
    cpu_set_rflags(cpu, SOURCE);
    return NEXT;
}

HANDLER(SET_DIRECTION)
{
    cpu->other_rflags &= ~(uint64_t)RFLAGS_DIRECTION;
    cpu->other_rflags |= uop->detail ? RFLAGS_DIRECTION : 0;
    return NEXT;
}

HANDLER(PUSH)
{
    ACCESS(push(cpu, SOURCE));
    return NEXT;
}

HANDLER(POP)
{
    ACCESS(load(cpu, (run_addr){REGISTER(RSP)}, 8));
    REGISTER(RSP) += 8;
    REGISTER(uop->target) = cpu->loaded;
    return NEXT;
}

HANDLER(STRING)
{
    return repeat_string(cpu, uop) ? NEXT : NULL;
}

HANDLER(CLEAR_VECTORS)
{
    for (int i = 0; i < 16; i++) {
        if (!uop->detail)
            memset(cpu->registers.vectors[i], 0, 16);
        memset(cpu->registers.vectors[i] + 16, 0, VECTOR_BYTES - 16);
    }
    return NEXT;
}

HANDLER(XSAVE)
{
    return xsave_run(cpu, (enum xsave_action)uop->detail, address_of(cpu, uop)) ? NEXT : NULL;
}

// With no shadow stack it does nothing, which is how the unwinder tests for one.
HANDLER(READ_SHADOW_STACK)
{
    return cpu->has_shadow_stack ? end_window(cpu, END_UNSUPPORTED) : NEXT;
}

// From its first reading on, the clock goes at the thread's pace and not at ours, which is far
// slower. Else code that runs when a time is up would be seen too often.
HANDLER(READ_CLOCK)
{
    cpu->effort_left -= EFFORT_PER_CLOCK_READ;
    uint64_t cycles_left = (uint64_t)(cpu->effort_left / EFFORT_PER_CYCLE);
    cpu->clock_at_end = cpu->clock_at_end ?: __builtin_ia32_rdtsc() + cycles_left;
    uint64_t now = cpu->clock_at_end - cycles_left;
    REGISTER(RAX) = (uint32_t)now;
    REGISTER(RDX) = now >> 32;
    if (uop->detail)
        REGISTER(RCX) = cpu->number;
    return NEXT;
}

HANDLER(NATIVE)
{
    return stubs_run(cpu->stubs, (stub_offset)uop->immediate) ? NEXT : end_window(cpu, END_FAULT);
}

INLINE void copy_operand(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size == 16)
        memcpy(to, from, 16);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

// Written operands are read too, since a masked store leaves part of them as it was.
INLINE const struct uop *run_on_scratch(struct cpu *cpu, const struct uop *uop, bool writes)
{
    run_addr address = address_of(cpu, uop);
    // A vector keeps its misalignment, so that the CPU faults here if it would there.
    uint8_t *scratch = cpu->registers.scratch, *bytes;
    scratch += uop->size >= 16 ? address.v % VECTOR_BYTES : 0;
    cpu->registers.operand = scratch;
    if (tlb_find(cpu->memory->readable, address, uop->size, &bytes))
        copy_operand(scratch, bytes, uop->size);
    else
        ACCESS(memory_read(cpu->memory, address, scratch, uop->size));
    if (!stubs_run(cpu->stubs, (stub_offset)uop->immediate))
        return end_window(cpu, END_FAULT);
    if (writes && tlb_find(cpu->memory->writable, address, uop->size, &bytes))
        copy_operand(bytes, scratch, uop->size);
    else if (writes)
        ACCESS(memory_write(cpu->memory, address, scratch, uop->size));
    return uop;
}

HANDLER(NATIVE_FROM)
{
    return run_on_scratch(cpu, uop, false) ? NEXT : NULL;
}

HANDLER(NATIVE_INTO)
{
    return run_on_scratch(cpu, uop, true) ? NEXT : NULL;
}

HANDLER(END)
{
    cpu->ip.v = REGISTER(CODE_PAGE) + uop->offset;
    return end_window(cpu, (enum window_end)uop->detail);
}

// ---- Operations that leave the block

HANDLER(JUMP)
{
    cpu->ip.v = REGISTER(CODE_PAGE) + uop->next_offset + (uint64_t)(int64_t)uop->displacement;
    return uop;
}

#define run_CONTINUE run_JUMP
#define run_STRADDLE run_JUMP

HANDLER(JUMP_IF)
{
    return condition_holds(cpu, uop) ? run_JUMP(cpu, uop) : NEXT;
}

HANDLER(JUMP_IF_COUNT)
{
    return (REGISTER(RCX) != 0) == uop->detail ? run_JUMP(cpu, uop) : NEXT;
}

HANDLER(CALL)
{
    ACCESS(push(cpu, REGISTER(CODE_PAGE) + uop->next_offset));
    return run_JUMP(cpu, uop);
}

HANDLER(JUMP_INDIRECT)
{
    cpu->ip.v = REGISTER(uop->source);
    return uop;
}

HANDLER(CALL_INDIRECT)
{
    cpu->ip.v = REGISTER(uop->source);
    ACCESS(push(cpu, REGISTER(CODE_PAGE) + uop->next_offset));
    return uop;
}

HANDLER(RETURN)
{
    ACCESS(load(cpu, (run_addr){REGISTER(RSP)}, 8));
    REGISTER(RSP) += 8 + (uint16_t)uop->displacement;
    cpu->ip.v = cpu->loaded;
    return uop;
}

static handler *const HANDLERS[OPERATION_COUNT] = {
#define X(name) run_##name##_BYTE, run_##name##_WORD, run_##name##_DWORD, run_##name##_QWORD,
    SIZED_OPERATIONS(X)
#undef X
#define X(name) run_##name,
        PLAIN_OPERATIONS(X)
#undef X
};

const struct uop *interpret(struct cpu *cpu, const struct uop *uop)
{
    return HANDLERS[uop->operation](cpu, uop);
}

bool interpret_one(struct cpu *cpu, const struct uop *uop)
{
    const struct uop alone[] = {*uop, {.operation = OP_JUMP}};
    return interpret(cpu, alone);
}

handler *interpret_handler(enum operation operation)
{
    return HANDLERS[operation];
}
