// Where windows end, and what they make of code and memory that change.
#include "tests/support/lookahead/snippets.h"

#include <cpuid.h>
#include <linux/rseq.h>
#include <string.h>

// Loops for good if the flags say "equal", and else ends the window.
#define IF_EQUAL "; jne 9f; 8: jmp 8b; 9: ud2"

static void expect_equal(struct code code)
{
    expect(code, END_FULL_DEPTH, DEPTH);
}

TEST(every_kind_of_branch)
{
    expect(
        CODE("mov $3, %ecx; 1: nop; loop 1b; jrcxz 2f; ud2; 2: call 3f; lea 4f(%rip), %rax;"
             "push %rax; notrack jmp *(%rsp); 3: push (%rsp); ret $8;"
             "4: lea 5f(%rip), %rsp; xchg %rsp, %rdx; mov $0x20001000, %esp; call *%rdx; syscall;"
             "5: .byte 0x67; call 6f; .byte 0x66, 0x66, 0x48; call 6f; bnd ret; 6: rep ret"),
        END_SYSTEM_CALL, 12);
}

TEST(every_condition_on_every_state_of_the_flags)
{
    struct code code = CODE(".irp c, o,no,b,ae,e,ne,be,a,s,ns,p,np,l,ge,le,g\n"
                            "j\\c 1f; nop; 1:\n.endr\nsyscall");
    for (unsigned bits = 0; bits < 32; bits++) {
        specimen.state.general.eflags =
            0x202 | (bits & 5) | (bits & 2) << 5 | (bits & 8) << 4 | (bits & 16) << 7;
        expect(code, END_SYSTEM_CALL, 8);
    }
}

TEST(flags_that_an_instruction_keeps)
{
    expect_equal(CODE("stc; inc %eax; mov $0, %cl; shl %cl, %edx; rol %cl, %edx; not %edx;"
                      "sbb %eax, %eax; cmp $-1, %eax" IF_EQUAL));
    expect_equal(CODE("mov $0x7f, %al; add $1, %al; pushfq; xor %eax, %eax; popfq; seto %al;"
                      "lahf; cmp $0x9201, %eax" IF_EQUAL));
}

TEST(partial_registers)
{
    expect_equal(
        CODE("mov $-1, %rax; mov $1, %ah; mov $2, %al; inc %ax; cmp $-0xfefd, %rax" IF_EQUAL));
    expect_equal(CODE("mov $-1, %rax; cmp %eax, %eax; cmovne %ecx, %eax; shr $32, %rax" IF_EQUAL));
    expect_equal(CODE("mov $0x8000, %ebx; mov $0, %esi; mov $5, %sil; movsbl %bh, %ecx;"
                      "add %esi, %ecx; cmp $-123, %ecx" IF_EQUAL));
}

TEST(string_instructions)
{
    // An overlapping move repeats its first bytes, here across the end of a page.
    expect_equal(CODE("mov $0x20000ff0, %esi; movl $0x636261, (%rsi); lea 3(%rsi), %rdi;"
                      "mov $60, %ecx; rep movsb; cmpw $0x6362, -2(%rdi)" IF_EQUAL));
    expect_equal(CODE("mov $0x20000100, %edi; mov $7, %eax; mov $20, %ecx; std; rep stosq; cld;"
                      "add $8, %rdi; mov $99, %ecx; repe scasq; cmp $78, %ecx" IF_EQUAL));
    expect_equal(CODE("mov $0x20000400, %esi; lea 64(%rsi), %rdi; movb $1, 9(%rdi);"
                      "mov $64, %ecx; repe cmpsb; cmp $54, %ecx" IF_EQUAL));
}

TEST(x87_and_sse)
{
    expect_equal(
        CODE("fninit; fld1; fadd %st, %st; fsqrt; fldl2e; fcomip; seta %al; cmp $1, %al" IF_EQUAL));
    expect_equal(CODE("push $0x5f80; ldmxcsr (%rsp); mov $5, %eax; cvtsi2sd %eax, %xmm9;"
                      "sqrtsd %xmm9, %xmm9; cvtsd2si %xmm9, %eax; cmp $3, %eax" IF_EQUAL));
}

TEST(avx2)
{
    if (!__builtin_cpu_supports("avx2"))
        skip();
    expect_equal(CODE("vpcmpeqb %ymm1, %ymm1, %ymm1; pxor %xmm1, %xmm1; vpmovmskb %ymm1, %eax;"
                      "cmp $0xffff0000, %eax" IF_EQUAL));
    expect_equal(CODE("vpcmpeqb %ymm1, %ymm1, %ymm1; vzeroupper; vpmovmskb %ymm1, %eax;"
                      "cmp $0xffff, %eax" IF_EQUAL));
    expect(CODE("vpgatherdd %ymm0, (%rax, %ymm1), %ymm2"), END_UNSUPPORTED, 0);
}

#define SAVED(instruction)                                                                         \
    "mov $0x20000000, %edi; xor %eax, %eax; mov $1024, %ecx; rep stosb; vpcmpeqb %ymm5, %ymm5, "   \
    "%ymm5;"                                                                                       \
    "mov $0xee, %eax; xor %edx, %edx; " instruction " 0x20000000; vzeroall;"
#define RESTORED "xrstor 0x20000000; vpmovmskb %ymm5, %ecx; inc %ecx" IF_EQUAL

TEST(the_dynamic_linkers_xsave)
{
    unsigned features, unused;
    if (!__builtin_cpu_supports("avx2") ||
        !__get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused) ||
        !(features & bit_XSAVEC))
        skip();
    expect_equal(CODE(SAVED("xsave") RESTORED));
    expect_equal(CODE(SAVED("xsavec") RESTORED));
    // From an area that the CPU wrote.
    expect(CODE(SAVED("xsavec") "jmp 1f; nop; 1: syscall"), END_SYSTEM_CALL, 1);
    expect_equal(CODE("mov $0xee, %eax; xor %edx, %edx;" RESTORED));
}

TEST(avx512)
{
    if (!__builtin_cpu_supports("avx512bw"))
        skip();
    expect_equal(CODE("mov $0x20000800, %edi; movq $-1, 64(%rdi); mov $5, %eax; kmovq %rax, %k3;"
                      "vpxord %zmm20, %zmm20, %zmm20; vmovdqu8 %zmm20, 64(%rdi){%k3};"
                      "cmpl $0xff00ff00, 64(%rdi)" IF_EQUAL));
}

TEST(what_cannot_be_foreseen_ends_the_window)
{
    expect(CODE("jmp 1f; nop; 1: rdrand %eax"), END_UNPREDICTABLE, 1);
    expect(CODE("cpuid"), END_UNPREDICTABLE, 0);
    expect(CODE("1: pause; jmp 1b"), END_SPIN, 0);
    expect(CODE("bts %rax, (%rsp)"), END_UNSUPPORTED, 0);
    expect(CODE("wrfsbase %rax"), END_UNSUPPORTED, 0);
}

TEST(it_stands_at_the_system_call_that_ends_it)
{
    const struct foresight *ours = look_at(SPECIMEN_CODE, CODE("mov $39, %eax; syscall"));
    assert_int_equal(thread_state_ip(&ours->after).v, SPECIMEN_CODE + 5);
    assert_int_equal(ours->after.general.rax, 39);
}

TEST(the_clock_is_the_real_one_and_goes_at_the_threads_pace)
{
    uint64_t before = __builtin_ia32_rdtsc();
    const struct foresight *ours =
        look_at(SPECIMEN_CODE, CODE("rdtsc; shl $32, %rdx; lea (%rax, %rdx), %rbx; mov $100, %ecx;"
                                    "1: dec %ecx; jnz 1b; rdtscp; sub %ebx, %eax; syscall"));
    assert_int_equal(ours->window.end, END_SYSTEM_CALL);
    assert_in_range(ours->after.general.rbx, before, __builtin_ia32_rdtsc());
    assert_in_range(ours->after.general.rax, 100, 600);
}

TEST(a_fault_ends_the_window)
{
    expect(CODE("xor %ecx, %ecx; div %ecx; 1: jmp 1b"), END_FAULT, 0);
    expect(CODE("xor %esp, %esp; div %esp; 1: jmp 1b"), END_FAULT, 0);
    expect(CODE("movaps 0x20000008, %xmm0; 1: jmp 1b"), END_FAULT, 0);
    expect(CODE("push $0; ldmxcsr (%rsp); xorps %xmm0, %xmm0; divss %xmm0, %xmm0; 1: jmp 1b"),
           END_FAULT, 0);
    expect(CODE("movb $1, 0x30000000; 1: jmp 1b"), END_FAULT, 0);
    expect(CODE("cmpb $1, 0x31000000; 1: jmp 1b"), END_UNREADABLE, 0);
    expect(CODE("cmpl $1, 0x20001ffe; 1: jmp 1b"), END_UNREADABLE, 0);
    expect(CODE("mov $0x20000000, %eax; jmp *%rax"), END_FAULT, 1);
}

TEST(the_programs_memory_is_not_written)
{
    look_at(SPECIMEN_CODE, CODE("movb $1, 0x20001c00; movb $1, 0x33000800; 1: jmp 1b"));
    for (int i = 0; i < 2; i++) {
        uint8_t byte = 1;
        require(pread(specimen.memory, &byte, 1, i ? 0x20001c00 : 0x33000800) == 1 && !byte);
    }
}

TEST(shared_memory_at_two_addresses)
{
    expect_equal(CODE("cmpb $0, 0x34000900; movb $42, 0x33000900; cmpb $42, 0x34000900" IF_EQUAL));
}

TEST(code_that_rewrites_itself)
{
    expect_at(SPECIMEN_WRITABLE_CODE, CODE("movb $0x90, 1f(%rip); 1: jmp 1b"), END_CODE_WRITTEN, 0);
    expect(CODE("movw $0xfeeb, 0x32000100; mov $0x32000100, %eax; jmp *%rax"), END_CODE_WRITTEN, 1);
}

// As a debugger would, with no change to the mappings.
TEST(rewritten_code_is_never_run_from_the_cache)
{
    struct code loop = CODE("1: nop; jmp 1b"), other = CODE("nop; syscall");
    expect_at(SPECIMEN_FILE_CODE, loop, END_FULL_DEPTH, DEPTH);
    expect_at(SPECIMEN_FILE_CODE, loop, END_FULL_DEPTH, DEPTH);
    assert_false(look_at(SPECIMEN_FILE_CODE, other)->valid);
    for (int i = 0; i < 2; i++) {
        expect_at(SPECIMEN_FILE_CODE, other, END_SYSTEM_CALL, 0);
        expect_at(SPECIMEN_FILE_CODE, loop, END_FULL_DEPTH, DEPTH);
    }
}

TEST(an_instruction_across_two_pages_follows_both)
{
    uint64_t address = SPECIMEN_CODE + PAGE_BYTES - 2;
    expect_at(address, CODE("1: mov $0x100, %eax; test %eax, %eax; jnz 1b; syscall"),
              END_FULL_DEPTH, DEPTH);
    expect_at(address, CODE("1: mov $0, %eax; test %eax, %eax; jnz 1b; syscall"), END_SYSTEM_CALL,
              0);
}

TEST(waiting_on_shared_memory_is_cut_off)
{
    expect(CODE("jmp 1f; nop; 1: inc %ecx; cmpl $0, 0x33000a00; je 1b"), END_SPIN, 1);
    expect(
        CODE(
            "movl $1, 0x33000b00; 1: mov $1, %eax; xchg %eax, 0x33000b00; test %eax, %eax; jnz 1b"),
        END_SPIN, 32);
    // These are work: they compute, or walk through the memory, or nobody else can change it.
    expect(CODE("1: imul $3, %edx; add $7, %edx; cmpl $0, 0x33000a00; je 1b"), END_FULL_DEPTH,
           DEPTH);
    expect(CODE("pcmpeqb %xmm1, %xmm1; 1: paddb %xmm1, %xmm0; paddb %xmm1, %xmm0; cmpl $0, "
                "0x33000a00; je 1b"),
           END_FULL_DEPTH, DEPTH);
    expect(CODE("mov $0x33000c00, %eax; 1: inc %eax; cmpb $0, (%rax); je 1b"), END_FULL_DEPTH,
           DEPTH);
    expect(CODE("1: inc %ecx; cmpl $0, 0x20001d00; je 1b"), END_FULL_DEPTH, DEPTH);
}

TEST(a_restartable_sequence_gives_no_window)
{
    run_addr area = specimen.state.rseq_area;
    if (!area.v)
        skip();
    struct rseq_cs section = {.start_ip = SPECIMEN_CODE, .post_commit_offset = 2};
    uint64_t place = SPECIMEN_READ_ONLY, field = area.v + offsetof(struct rseq, rseq_cs);
    specimen_write(&specimen, place, &section, sizeof section);
    specimen_write(&specimen, field, &place, sizeof place);
    assert_int_equal(look_at(SPECIMEN_CODE, CODE("1: jmp 1b"))->window.end, END_RESTARTABLE);
    assert_int_equal(look_at(SPECIMEN_CODE + 2, CODE("1: jmp 1b"))->window.end, END_FULL_DEPTH);
    specimen_write(&specimen, field, &(uint64_t){0}, sizeof place);
}

TEST(a_restarting_write_has_not_written_one_byte)
{
    struct system_call call;
    specimen.state.general.rax = specimen.state.general.orig_rax = 1;
    assert_false(thread_state_system_call(&look_at(SPECIMEN_CODE, CODE("syscall"))->before, &call));
    assert_true(thread_state_system_call(&look_at(SPECIMEN_CODE, CODE("ud2"))->before, &call));
    specimen.state.general.orig_rax = UINT64_MAX;
}

TEST(endless_work_between_branches_is_bounded)
{
    const struct foresight *ours = look_at(
        SPECIMEN_CODE, CODE("1: mov $0x20000000, %esi; mov $4000, %ecx; rep lodsb; jmp 1b"));
    assert_int_equal(ours->window.end, END_LIMIT);
}

static uint32_t branches_for_effort(struct code code)
{
    look_at(SPECIMEN_CODE, code);
    const struct window *window =
        &foresee(specimen.pid, (struct window_limits){WINDOW_DEPTH_LIMIT, .effort = 10000})->window;
    assert_int_equal(window->end, END_FULL_DEPTH);
    return window->count;
}

TEST(slow_code_gets_fewer_branches)
{
    uint32_t fast = branches_for_effort(CODE("1: inc %eax; jmp 1b"));
    uint32_t slow = branches_for_effort(CODE("1: .rept 100; inc %eax; .endr; jmp 1b"));
    assert_in_range(fast / slow, 8, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_branch),
        cmocka_unit_test(every_condition_on_every_state_of_the_flags),
        cmocka_unit_test(flags_that_an_instruction_keeps),
        cmocka_unit_test(partial_registers),
        cmocka_unit_test(string_instructions),
        cmocka_unit_test(x87_and_sse),
        cmocka_unit_test(avx2),
        cmocka_unit_test(the_dynamic_linkers_xsave),
        cmocka_unit_test(avx512),
        cmocka_unit_test(what_cannot_be_foreseen_ends_the_window),
        cmocka_unit_test(it_stands_at_the_system_call_that_ends_it),
        cmocka_unit_test(the_clock_is_the_real_one_and_goes_at_the_threads_pace),
        cmocka_unit_test(a_fault_ends_the_window),
        cmocka_unit_test(the_programs_memory_is_not_written),
        cmocka_unit_test(shared_memory_at_two_addresses),
        cmocka_unit_test(code_that_rewrites_itself),
        cmocka_unit_test(rewritten_code_is_never_run_from_the_cache),
        cmocka_unit_test(an_instruction_across_two_pages_follows_both),
        cmocka_unit_test(waiting_on_shared_memory_is_cut_off),
        cmocka_unit_test(a_restartable_sequence_gives_no_window),
        cmocka_unit_test(a_restarting_write_has_not_written_one_byte),
        cmocka_unit_test(endless_work_between_branches_is_bounded),
        cmocka_unit_test(slow_code_gets_fewer_branches),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
