#include "collector/lookahead/weight.h"
#include "collector/lookahead/window/effort.h"
#include "tests/support/check.h"

enum {
    FULL_NS = 20000,
    FULL = FULL_NS * EFFORT_PER_NS,
};

static const struct window_limits BY_EFFORT = {.depth = 30000, .effort = FULL};
static uint64_t seed;

TEST(it_is_the_time_stood_for_over_the_time_taken)
{
    assert_int_equal(weight_of_window(50000000, BY_EFFORT, END_FULL_DEPTH, FULL, &seed), 2500);
    assert_int_equal(weight_of_window(2000000, BY_EFFORT, END_FULL_DEPTH, FULL, &seed), 100);
    assert_int_equal(weight_of_window(2000000, BY_EFFORT, END_LIMIT, FULL / 20, &seed), 2000);
    struct window_limits by_depth = {.depth = 100};
    assert_int_equal(weight_of_window(2000000, by_depth, END_FULL_DEPTH, FULL / 2, &seed), 200);
}

TEST(a_stub_is_stretched_only_so_far)
{
    assert_int_equal(weight_of_window(2000000, BY_EFFORT, END_UNSUPPORTED, FULL / 2, &seed), 200);
    assert_int_equal(weight_of_window(2000000, BY_EFFORT, END_UNSUPPORTED, 0, &seed), 800);
}

TEST(time_spent_spinning_is_not_given_to_the_code_before_it)
{
    assert_int_equal(weight_of_window(2000000, BY_EFFORT, END_SPIN, FULL / 50, &seed), 100);
}

TEST(rounding_keeps_the_mean)
{
    uint64_t sum = 0;
    for (int i = 0; i < 10000; i++)
        sum += weight_of_window(FULL_NS * 9 / 4, BY_EFFORT, END_FULL_DEPTH, FULL, &seed);
    assert_in_range(sum, 22300, 22700);
}

TEST(it_stays_within_its_type)
{
    assert_int_equal(weight_of_window(1, BY_EFFORT, END_FULL_DEPTH, FULL, &seed), 1);
    assert_int_equal(weight_of_window(UINT64_MAX, BY_EFFORT, END_FULL_DEPTH, 0, &seed), UINT32_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_the_time_stood_for_over_the_time_taken),
        cmocka_unit_test(a_stub_is_stretched_only_so_far),
        cmocka_unit_test(time_spent_spinning_is_not_given_to_the_code_before_it),
        cmocka_unit_test(rounding_keeps_the_mean),
        cmocka_unit_test(it_stays_within_its_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
