#pragma once

// Code written through one mapping and run through another needs a serialising instruction. iretq
// would be quicker in a virtual machine, but QEMU 7 emulates it wrongly in user mode.
static inline void code_space_publish(void)
{
    unsigned leaf = 0;
    __asm__ volatile("cpuid" : "+a"(leaf) : : "ebx", "ecx", "edx", "memory");
}
