# A vmlinux with one of each kind of site that the kernel patches. The comments give offsets.
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm

    .text
    .globl _text, _etext
function work
_text:
    call __fentry__                     # 0x00, becomes a no-op
1:  .byte 0x0f, 0x1f, 0x44, 0, 0        # 0x05, a static key that becomes a jump
    inc %eax                            # 0x0a
2:  {disp32} jmp 4f                     # 0x0c, one that becomes a no-op
    call __x86_indirect_thunk_rax       # 0x11, becomes an indirect call
    .byte 0x0f, 0x1f, 0x44, 0, 0        # 0x16, an alternative that becomes a jump
    inc %eax                            # 0x1b
4:  {disp32} jmp __x86_return_thunk     # 0x1d, becomes a return
3:  jmp 2b                              # 0x22
    .size work, . - work

    .balign 64
function caller
    call work                           # 0x40
    jmp caller                          # 0x45
    .size caller, . - caller

    .balign 64
function callee
    {disp32} jmp __x86_return_thunk     # 0x80
    .size callee, . - callee

    .irp name, __fentry__, __x86_indirect_thunk_rax, __x86_return_thunk
    .balign 64
function \name
    ret
    .size \name, . - \name
    .endr
_etext:

    .section __jump_table, "aw"
    .balign 8
    .globl __start___jump_table, __stop___jump_table
__start___jump_table:
    .long 1b - ., 3b - .
    .quad key - .
    .long 2b - ., 4b - .
    .quad key - . + 1
__stop___jump_table:

    .data
    .balign 8
key:
    .quad 0
    .globl linux_banner
    .type linux_banner, @object
linux_banner:
    .string "Linux version 6.1.0\n"
    .size linux_banner, . - linux_banner

    # llvm-bolt crashes without these.
    .irp name, __ksymtab, __ksymtab_gpl
    .section \name, "a"
    .long 0, 0, 0
    .endr
