#include "collector/lookahead/pacer.h"
#include "tests/support/check.h"

struct outcome {
    double spent, elapsed, effort;
};

// Windows cost between a half and one and a half of `cost`, less where they are shallow.
static struct outcome simulate(struct pacer *pacer, double seconds, double cost)
{
    struct outcome total = {0};
    while (total.elapsed < seconds * 1e9) {
        struct pace pace = pacer_next(pacer);
        double paid = cost * (0.5 + pacer_random(pacer)) * (pace.full_size ? 1 : 0.3);
        pacer_charge(pacer, &pace, (uint64_t)paid, true);
        total.spent += paid;
        total.elapsed += (double)pace.delay_ns;
        total.effort += (double)pace.limits.effort;
    }
    return total;
}

TEST(it_holds_to_the_overhead_whatever_windows_cost)
{
    static const double overheads[] = {0.005, 0.02, 0.2}, costs[] = {1e5, 1e6, 4e6};
    for (size_t i = 0; i < 9; i++) {
        struct pacer pacer;
        pacer_init(&pacer, overheads[i / 3], 0, i);
        struct outcome total =
            simulate(&pacer, 200 * costs[i % 3] / overheads[i / 3] / 1e9, costs[i % 3]);
        assert_in_range(100 * total.spent / total.elapsed / overheads[i / 3], 80, 108);
    }
}

TEST(a_spell_without_windows_is_followed_by_no_burst)
{
    struct pacer pacer;
    pacer_init(&pacer, 0.02, 0, 1);
    simulate(&pacer, 10, 1e6);
    for (int i = 0; i < 5000; i++) {
        struct pace pace = pacer_next(&pacer);
        pacer_charge(&pacer, &pace, 0, false);
    }
    struct outcome after = simulate(&pacer, 1, 1e6);
    assert_true(after.spent / after.elapsed < 0.04);
}

TEST(intervals_are_jittered)
{
    struct pacer pacer;
    pacer_init(&pacer, 0.02, 256, 1);
    unsigned quarters[4] = {0};
    for (int i = 0; i < 1000; i++) {
        struct pace pace = pacer_next(&pacer);
        quarters[(4 * pace.delay_ns / pace.interval_ns - 2) % 4]++;
    }
    for (int i = 0; i < 4; i++)
        assert_in_range(quarters[i], 190, 310);
}

TEST(the_start_is_sampled_soon_but_weighs_no_more)
{
    struct pacer pacer;
    pacer_init(&pacer, 0.02, 0, 1);
    struct pace first = pacer_next(&pacer), later;
    do
        later = pacer_next(&pacer);
    while (!later.full_size);
    assert_true(first.delay_ns < 2000000 && first.interval_ns * 10 < later.interval_ns);
    assert_in_range(100 * first.limits.effort * later.interval_ns /
                        (later.limits.effort * first.interval_ns),
                    95, 105);
}

TEST(windows_shrink_between_system_calls_and_grow_again)
{
    struct pacer pacer;
    pacer_init(&pacer, 0.02, 0, 1);
    simulate(&pacer, 1, 5e5);
    uint64_t usual = pacer_next(&pacer).limits.effort, gap = usual / 3;
    int cut = 0;
    for (int i = 0; i < 400; i++) {
        bool ends_early =
            pacer_random(&pacer) * (double)gap < (double)pacer_next(&pacer).limits.effort;
        pacer_note_end(&pacer, ends_early ? END_SYSTEM_CALL : END_FULL_DEPTH);
        cut += ends_early && i >= 100;
    }
    assert_in_range(cut, 10, 75);
    for (int i = 0; i < 300; i++)
        pacer_note_end(&pacer, END_FULL_DEPTH);
    assert_int_equal(pacer_next(&pacer).limits.effort, usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_holds_to_the_overhead_whatever_windows_cost),
        cmocka_unit_test(a_spell_without_windows_is_followed_by_no_burst),
        cmocka_unit_test(intervals_are_jittered),
        cmocka_unit_test(the_start_is_sampled_soon_but_weighs_no_more),
        cmocka_unit_test(windows_shrink_between_system_calls_and_grow_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
