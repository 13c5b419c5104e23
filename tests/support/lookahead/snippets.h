// Hand-written code in a specimen, run by the engine and then by the CPU.
#pragma once

#include "tests/support/check.h"
#include "tests/support/lookahead/foresight.h"
#include "tests/support/lookahead/specimen.h"

// Assembles the text into a struct code.
#define CODE(text) CODE_NUMBERED(text, __COUNTER__)
#define CODE_NUMBERED(text, number) CODE_LABELLED(text, number)
#define CODE_LABELLED(text, number)                                                                \
    ({                                                                                             \
        __attribute__((visibility("hidden"))) extern const uint8_t code_##number[],                \
            code_end_##number[];                                                                   \
        __asm__(".ifndef code_" #number "\n.pushsection .rodata\n.balign 4\ncode_" #number         \
                ":\n" text "\ncode_end_" #number ":\n.popsection\n.endif");                        \
        (struct code){code_##number, (uintptr_t)code_end_##number - (uintptr_t)code_##number};     \
    })

struct code {
    const uint8_t *bytes;
    size_t size;
};

enum {
    DEPTH = 200
};

static struct specimen specimen;

static inline int set_up(__attribute__((unused)) void **state)
{
    specimen_start(&specimen);
    return 0;
}

static inline int tear_down(__attribute__((unused)) void **state)
{
    specimen_end(&specimen);
    return 0;
}

static inline const struct foresight *look_at(uint64_t address, struct code code)
{
    specimen_write(&specimen, address, code.bytes, code.size);
    specimen_set_state(&specimen, address);
    return foresee(specimen.pid, (struct window_limits){.depth = DEPTH});
}

// The window must end so, and the CPU must take its branches.
static inline void expect_at(uint64_t address, struct code code, enum window_end end,
                             uint32_t count)
{
    const struct foresight *ours = look_at(address, code);
    assert_true(ours->valid);
    assert_int_equal(ours->window.end, end);
    assert_int_equal(ours->window.count, count);
    // Now it has been compiled.
    look_at(address, code);
    assert_int_equal(ours->window.end, end);
    assert_int_equal(ours->window.count, count);
    uint32_t agreed;
    AUTO_FREE char *difference =
        foresight_check(ours, specimen.pid, end == END_FULL_DEPTH, &agreed);
    assert_string_equal(difference ?: "", "");
    assert_int_equal(agreed, count);
}

static inline void expect(struct code code, enum window_end end, uint32_t count)
{
    expect_at(SPECIMEN_CODE, code, end, count);
}
