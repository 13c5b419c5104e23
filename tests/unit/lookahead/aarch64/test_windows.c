// Where windows end, and what they make of AArch64's own features.
#include "tests/support/lookahead/snippets.h"

#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define ARM(text) CODE(".arch armv8.5-a+sve2+rng\n" text)
// Loops for good if the flags say "equal", and else ends the window.
#define IF_EQUAL "; b.ne 9f; 8: b 8b; 9: udf #0"
#define DATA "mov x0, #0x20000000; "

static void expect_equal(struct code code)
{
    expect(code, END_FULL_DEPTH, DEPTH);
}

static void need(unsigned long feature)
{
    if (!(getauxval(AT_HWCAP) & feature))
        skip();
}

TEST(every_kind_of_branch)
{
    expect(ARM("mov w1, #3; 1: subs w1, w1, #1; b.ne 1b; cbz w1, 2f; udf #0; 2: cbnz w1, 2b;"
               "tbz x1, #40, 3f; udf #0; 3: bl 5f; adr x2, 5f; blr x2; adr x16, 4f; br x16; udf #0;"
               "4: b 6f; 5: ret; 6: svc #0"),
           END_SYSTEM_CALL, 10);
}

TEST(every_condition_on_every_state_of_the_flags)
{
    struct code code = ARM(".irp c, eq,ne,cs,cc,mi,pl,vs,vc,hi,ls,ge,lt,gt,le,al,nv\n"
                           "b.\\c 1f; nop; 1:\n.endr\nsvc #0");
    for (uint64_t flags = 0; flags < 16; flags++) {
        specimen.state.general.registers.pstate = flags << 28;
        expect(code, END_SYSTEM_CALL, 9);
    }
}

// Stepping would make every exclusive store fail, so the thread runs freely.
static void expect_exclusive(struct code code, uint32_t count, uint64_t result)
{
    const struct foresight *ours = look_at(SPECIMEN_CODE, code);
    assert_int_equal(ours->window.count, count);
    assert_int_equal(ours->after.general.registers.regs[5], result);
    static struct thread_state real;
    ptrace(PTRACE_CONT, specimen.pid, 0, 0);
    require(waitpid(specimen.pid, NULL, 0) > 0 && thread_state_read_general(&real, specimen.pid));
    assert_int_equal(thread_state_ip(&real).v, thread_state_ip(&ours->after).v);
    assert_int_equal(real.general.registers.regs[5], result);
}

TEST(exclusive_pairs)
{
    expect_exclusive(ARM(DATA "str xzr, [x0]; 1: ldaxr x1, [x0]; add x1, x1, #7;"
                              "stlxr w2, x1, [x0]; cbnz w2, 1b; ldr x5, [x0]; brk #0"),
                     0, 7);
    expect_exclusive(ARM(DATA "stp xzr, x0, [x0]; 1: ldxp x1, x3, [x0]; stxp w2, x3, x1, [x0];"
                              "cbnz w2, 1b; ldr x5, [x0]; brk #0"),
                     0, 0x20000000);
    expect_exclusive(ARM(DATA "ldxr x1, [x0]; clrex; stxr w5, x1, [x0]; brk #0"), 0, 1);
    // The stop came between the two, so the thread goes round again.
    expect_exclusive(ARM(DATA "2: stxr w5, x1, [x0]; cbz w5, 3f; ldxr x1, [x0]; b 2b; 3: brk #0"),
                     2, 0);
    expect(ARM("mov x0, #0x30000000; stxrb w5, w1, [x0]; 1: b 1b"), END_FAULT, 0);
}

TEST(signed_return_addresses)
{
    need(HWCAP_PACA);
    expect_equal(ARM("bl 1f; bl 2f; bl 3f; cmp x30, x4; b 4f;"
                     "1: paciasp; str x30, [sp, #-16]!; ldr x30, [sp], #16; autiasp; ret;"
                     "2: pacibsp; retab;"
                     "3: mov x4, x30; paciasp; xpaclri; ret; 4:" IF_EQUAL));
    expect(ARM("mov x30, #0x2880000000000000; xpaclri"), END_UNPREDICTABLE, 0);
    expect(ARM("pacia x1, x2"), END_UNPREDICTABLE, 0);
    expect(ARM("pacga x1, x2, x3"), END_UNPREDICTABLE, 0);
}

// As when the stop falls within a function.
TEST(an_address_that_the_thread_signed)
{
    need(HWCAP_PACA);
    expect(ARM("adr x30, 1f; paciasp; b 2f; 2: brk #0; 1:"), END_FAULT, 1);
    struct thread_state before = specimen.state;
    require(thread_state_read_general(&specimen.state, specimen.pid));
    expect(ARM("autiasp; ret; udf #0; udf #0; svc #0"), END_SYSTEM_CALL, 1);
    specimen.state = before;
}

TEST(landing_pads_and_tagged_pointers)
{
    expect_equal(ARM(DATA "movk x0, #0x5a00, lsl #48; str x0, [x0, #8]; mov x1, #0x20000000;"
                          "ldr x2, [x1, #8]; adr x3, 1f; movk x3, #0x7700, lsl #48; br x3; udf #0;"
                          "1: bti j; cmp x2, x0" IF_EQUAL));
}

TEST(thread_pointer_and_zeroed_blocks)
{
    specimen.state.thread_pointer = SPECIMEN_DATA + 2048;
    expect_equal(ARM("mrs x0, tpidr_el0; mrs x1, dczid_el0; mov x2, #4; lsl x2, x2, x1;"
                     "str x0, [x0, x2]; add x3, x0, x2; str x0, [x3, #-8]; add x4, x0, #5;"
                     "dc zva, x4; ldp x5, x6, [x3, #-8]; add x5, x5, x6; cmp x5, x0" IF_EQUAL));
}

TEST(rounding_modes)
{
    expect_equal(ARM("mov x0, #0x400000; msr fpcr, x0; fmov d20, #2.5; frintx d20, d20;"
                     "fcvtzs w1, d20; mrs x2, fpsr; and x2, x2, #16; add w1, w1, w2;"
                     "cmp w1, #19" IF_EQUAL));
}

// As glibc's memcpy does it.
TEST(a_copy_with_sve)
{
    need(HWCAP_SVE);
    expect_equal(ARM(DATA "add x0, x0, #0xff8; mov x1, #-1; stp x1, x1, [x0]; add x3, x0, #256;"
                          "stp xzr, xzr, [x3]; mov x2, #11; cntb x6; whilelo p0.b, xzr, x2;"
                          "ld1b z1.b, p0/z, [x0]; movprfx z2, z1; add z2.b, z2.b, #0;"
                          "st1b z2.b, p0, [x3]; ldr x4, [x3, #8]; mov x5, #0xffffff;"
                          "cmp x4, x5" IF_EQUAL));
    expect(ARM(DATA "setffr"), END_UNPREDICTABLE, 0);
    expect(ARM(DATA "rdffrs p1.b, p0/z"), END_UNPREDICTABLE, 0);
    expect(ARM(DATA "ldff1b z0.b, p0/z, [x0]"), END_UNPREDICTABLE, 0);
    expect(ARM(DATA "ld1d z0.d, p0/z, [x0, z1.d]"), END_UNSUPPORTED, 0);
}

TEST(what_cannot_be_foreseen_ends_the_window)
{
    expect(ARM("b 1f; nop; 1: mrs x0, rndr"), END_UNPREDICTABLE, 1);
    expect(ARM("mrs x0, midr_el1"), END_UNPREDICTABLE, 0);
    expect(ARM("1: yield; b 1b"), END_SPIN, 0);
    expect(ARM("msr dit, #1"), END_UNSUPPORTED, 0);
}

static uint64_t real_counter(void)
{
    uint64_t now;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now));
    return now;
}

TEST(the_clock_is_the_real_one_and_goes_at_the_threads_pace)
{
    uint64_t before = real_counter();
    const struct foresight *ours =
        look_at(SPECIMEN_CODE, ARM("isb; mrs x0, cntvct_el0; mov w2, #150;"
                                   "1: .rept 100; nop; .endr; subs w2, w2, #1; b.ne 1b;"
                                   "mrs x1, cntvct_el0; mrs x2, cntfrq_el0; svc #0"));
    const unsigned long long *x = ours->after.general.registers.regs;
    assert_int_equal(ours->window.end, END_SYSTEM_CALL);
    assert_in_range(x[0], before, real_counter());
    assert_in_range((x[1] - x[0]) * 1000000000 / x[2], 500, 5000);
}

TEST(a_fault_ends_the_window)
{
    expect(ARM("mov x0, #0x30000000; strb w0, [x0]; 1: b 1b"), END_FAULT, 0);
    expect(ARM("mov x0, #0x31000000; ldrb w0, [x0]; 1: b 1b"), END_UNREADABLE, 0);
    expect(ARM(DATA "add x0, x0, #1; ldxr w1, [x0]; 1: b 1b"), END_FAULT, 0);
    expect(ARM("sub sp, sp, #8; ldr x0, [sp]; 1: b 1b"), END_FAULT, 0);
    expect(ARM(".inst 0x1eaf0000; 1: b 1b"), END_FAULT, 0);
    expect(ARM(DATA "br x0"), END_FAULT, 1);
}

TEST(the_programs_memory_is_not_written)
{
    look_at(SPECIMEN_CODE, ARM("mov x0, #0x33000000; mov w1, #1; strb w1, [x0, #2048]; 1: b 1b"));
    uint8_t byte = 1;
    require(pread(specimen.memory, &byte, 1, 0x33000800) == 1 && !byte);
}

TEST(code_that_rewrites_itself)
{
    expect_at(SPECIMEN_WRITABLE_CODE, ARM("adr x0, 1f; str wzr, [x0]; 1: b 1b"), END_CODE_WRITTEN,
              0);
}

TEST(waiting_on_shared_memory_is_cut_off)
{
    expect(ARM("mov x0, #0x33000000; b 1f; nop; 1: isb; add w2, w2, #1; ldar w1, [x0]; cbz w1, 1b"),
           END_SPIN, 1);
    expect(ARM("mov x0, #0x33000000; fmov d1, #1.5; fmov d0, d1; 1: fadd d0, d0, d1; ldr w1, [x0];"
               "cbz w1, 1b"),
           END_FULL_DEPTH, DEPTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_branch),
        cmocka_unit_test(every_condition_on_every_state_of_the_flags),
        cmocka_unit_test(exclusive_pairs),
        cmocka_unit_test(signed_return_addresses),
        cmocka_unit_test(an_address_that_the_thread_signed),
        cmocka_unit_test(landing_pads_and_tagged_pointers),
        cmocka_unit_test(thread_pointer_and_zeroed_blocks),
        cmocka_unit_test(rounding_modes),
        cmocka_unit_test(a_copy_with_sve),
        cmocka_unit_test(what_cannot_be_foreseen_ends_the_window),
        cmocka_unit_test(the_clock_is_the_real_one_and_goes_at_the_threads_pace),
        cmocka_unit_test(a_fault_ends_the_window),
        cmocka_unit_test(the_programs_memory_is_not_written),
        cmocka_unit_test(code_that_rewrites_itself),
        cmocka_unit_test(waiting_on_shared_memory_is_cut_off),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
