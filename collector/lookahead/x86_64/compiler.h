// Turns blocks of uops into machine code, between stops. The interpreter's time goes almost wholly
// to its indirect jumps, which a cold CPU cannot predict. The code comes from fixed templates, and
// reaches the thread's memory through the TLB alone; whatever has no template, or misses the TLB,
// it hands to the interpreter.
#pragma once

#include "collector/lookahead/pages/code_space.h"
#include "collector/lookahead/x86_64/assembler.h"
#include "collector/lookahead/x86_64/cpu.h"

// Where a block's code starts in the code space. Never 0.
typedef uint32_t code_offset;

struct compiler {
    struct code_space space;
    const struct uop *uops;
    struct assembler hot, cold; // `cold` holds the code for TLB misses
    const uint8_t *step, *exits[OPERATION_COUNT];
    bool flags_in_cpu; // while compiling: the real flags equal the modelled ones
};

// All blocks must lie within 2 GiB after `uops`. False with errno set on failure.
bool compiler_init(struct compiler *compiler, const struct uop *uops);
// Drops all compiled code. Must also be called once before the first compiler_add().
void compiler_forget(struct compiler *compiler);

// Compiles the uops from `first` up to `end`, which must not change afterwards. Returns 0 if there
// is no room. Call code_space_publish() before running the result.
code_offset compiler_add(struct compiler *compiler, const struct uop *first, const struct uop *end);

// As interpret().
static inline const struct uop *compiler_run(const struct compiler *compiler, code_offset offset,
                                             struct cpu *cpu)
{
    typedef const struct uop *block(struct cpu * cpu, struct memory * memory);
    return ((block *)(compiler->space.executable + offset))(cpu, cpu->memory);
}
