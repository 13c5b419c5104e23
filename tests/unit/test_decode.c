#include "elf/decode.h"
#include "tests/support/check.h"

#include <elf.h>

struct example {
    const char *bytes;
    uint8_t length;
    enum insn_kind kind;
    uint64_t target; // for an instruction at 0x1000
};

static void check_examples(uint16_t machine, const struct example *examples, size_t count)
{
    struct decoder *decoder = NULL;
    assert_ok(decoder_create(machine, &decoder));
    require(decoder);
    for (const struct example *example = examples; example < examples + count; example++) {
        struct insn insn;
        const uint8_t *bytes = (const uint8_t *)example->bytes;
        assert_false(decoder->decode(decoder, bytes, example->length - 1U, (link_addr){0}, &insn));
        assert_true(decoder->decode(decoder, bytes, example->length, (link_addr){0x1000}, &insn));
        assert_int_equal(insn.length, example->length);
        assert_int_equal(insn.kind, example->kind);
        assert_int_equal(insn.target.v, example->target);
    }
    decoder->destroy(decoder);
}

TEST(x86_64)
{
    static const struct example examples[] = {
        {"\x75\xfe", 2, INSN_CONDITIONAL_JUMP, 0x1000},
        {"\xe3\x02", 2, INSN_CONDITIONAL_JUMP, 0x1004}, // jrcxz
        {"\xe9\x10\x00\x00\x00", 5, INSN_JUMP, 0x1015},
        {"\x3e\xff\xe0", 3, INSN_INDIRECT_JUMP, 0}, // notrack
        {"\xe8\x00\xff\xff\xff", 5, INSN_CALL, 0xf05},
        {"\xff\x15\x00\x00\x00\x00", 6, INSN_INDIRECT_CALL, 0},
        {"\xf3\xc3", 2, INSN_RETURN, 0},
        {"\xf0\xff\x07", 3, INSN_LOCKED, 0},
        {"\x0f\x05", 2, INSN_SYSTEM_CALL, 0},
        {"\x62\xe1\xfe\x48\x6f\x06", 6, INSN_PLAIN, 0}, // AVX-512
    };
    check_examples(EM_X86_64, examples, COUNT_OF(examples));
}

TEST(aarch64)
{
    static const struct example examples[] = {
        {"\x04\x00\x00\x14", 4, INSN_JUMP, 0x1010},
        {"\x41\x00\x00\x54", 4, INSN_CONDITIONAL_JUMP, 0x1008}, // b.ne
        {"\x60\x00\x08\x36", 4, INSN_CONDITIONAL_JUMP, 0x100c}, // tbz
        {"\xff\xff\xff\x97", 4, INSN_CALL, 0xffc},
        {"\x00\x02\x1f\xd6", 4, INSN_INDIRECT_JUMP, 0},
        {"\x1f\x08\x3f\xd6", 4, INSN_INDIRECT_CALL, 0},         // blraaz
        {"\xff\x0b\x5f\xd6", 4, INSN_RETURN, 0},                // retaa
        {"\x3f\x00\x00\x55", 4, INSN_RETURN, 0},                // retaasppc
        {"\x22\x08\x1f\xd7", 4, INSN_INDIRECT_JUMP, 0},         // braa
        {"\xd1\xff\xff\x54", 4, INSN_CONDITIONAL_JUMP, 0xff8},  // bc.ne
        {"\x80\x3f\xc1\xf4", 4, INSN_CONDITIONAL_JUMP, 0xff0},  // cbeq
        {"\x60\x80\x01\x75", 4, INSN_CONDITIONAL_JUMP, 0x100c}, // cbgt
        {"\x01\x00\x00\x00", 4, INSN_TRAP, 0},                  // udf
        {"\x00\x04\x00\x91", 4, INSN_PLAIN, 0},
    };
    check_examples(EM_AARCH64, examples, COUNT_OF(examples));
}

TEST(other_machines_are_refused)
{
    struct decoder *decoder = NULL;
    assert_error_says(decoder_create(EM_386, &decoder), "neither x86-64 nor AArch64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64),
        cmocka_unit_test(aarch64),
        cmocka_unit_test(other_machines_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
