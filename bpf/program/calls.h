// Recognises the system calls that change mappings, from a task's registers.
#pragma once

#include "bpf/program/kernel_types.h"

enum call_kind {
    CALL_OTHER,
    CALL_MAP,    // mmap
    CALL_ATTACH, // any other that returns the address of a new mapping
    CALL_PROTECT,
    CALL_UNMAP,
    CALL_REMAP,
};

struct call {
    __u64 arguments[4];
};

// i386 and 32-bit Arm agree on all that matter.
static __always_inline enum call_kind kind_of_32_bit_call(__u64 number)
{
    return number == 192   ? CALL_MAP
           : number == 90  ? CALL_ATTACH
           : number == 125 ? CALL_PROTECT
           : number == 91  ? CALL_UNMAP
           : number == 163 ? CALL_REMAP
                           : CALL_OTHER;
}

static __always_inline enum call_kind read_x86_call(const struct pt_regs___x86 *registers,
                                                    struct call *call)
{
    __u64 number = registers->orig_ax;
    if ((__u16)registers->cs == 0x23) {
        *call = (struct call){{(__u32)registers->bx, (__u32)registers->cx, (__u32)registers->dx,
                               (__u32)registers->si}};
        return kind_of_32_bit_call(number);
    }
    *call = (struct call){{registers->di, registers->si, registers->dx, registers->r10}};
    return number == 9                     ? CALL_MAP
           : number == 30                  ? CALL_ATTACH
           : number == 10 || number == 329 ? CALL_PROTECT
           : number == 11                  ? CALL_UNMAP
           : number == 25                  ? CALL_REMAP
                                           : CALL_OTHER;
}

static __always_inline enum call_kind read_arm_call(const struct pt_regs___arm64 *registers,
                                                    struct call *call)
{
    __u64 number = (__u32)registers->syscallno;
    *call = (struct call){
        {registers->orig_x0, registers->regs[1], registers->regs[2], registers->regs[3]}};
    if (registers->pstate & 0x10)
        return kind_of_32_bit_call(number);
    return number == 222                    ? CALL_MAP
           : number == 196                  ? CALL_ATTACH
           : number == 226 || number == 288 ? CALL_PROTECT
           : number == 215                  ? CALL_UNMAP
           : number == 216                  ? CALL_REMAP
                                            : CALL_OTHER;
}

// May run for every system call on the machine, so it calls no helper.
static __always_inline enum call_kind read_call(const void *registers, struct call *call)
{
    const struct pt_regs___x86 *x86 = registers;
    return bpf_core_field_exists(x86->orig_ax) ? read_x86_call(x86, call)
                                               : read_arm_call(registers, call);
}

static __always_inline __u64 next_instruction(void *registers)
{
    struct pt_regs___x86 *x86 = registers;
    struct pt_regs___arm64 *arm = registers;
    return bpf_core_field_exists(x86->orig_ax) ? BPF_CORE_READ(x86, ip) : BPF_CORE_READ(arm, pc);
}
