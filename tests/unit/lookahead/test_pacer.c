#include "base/random.h"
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
        double paid = cost * (0.5 + random_fraction(&pacer->seed)) * (pace.full_size ? 1 : 0.3);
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

TEST(a_short_run_with_costly_windows_keeps_to_it_too)
{
    struct outcome all = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct pacer pacer;
        pacer_init(&pacer, 0.02, 0, 1000 * seed);
        struct outcome run = simulate(&pacer, 7, 4e6);
        all.spent += run.spent, all.elapsed += run.elapsed;
    }
    assert_in_range(100 * all.spent / all.elapsed / 0.02, 90, 105);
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

TEST(the_start_is_sampled_soon_and_at_no_greater_cost)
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

TEST(attempts_that_give_nothing_leave_no_budget_unused)
{
    struct pacer pacer;
    pacer_init(&pacer, 0.02, 0, 1);
    double spent = 0, elapsed = 0;
    for (int i = 0; i < 4000; i++) {
        struct pace pace = pacer_next(&pacer);
        uint64_t cost = random_fraction(&pacer.seed) < 0.25 ? 3000000 : 50000;
        pacer_charge(&pacer, &pace, cost, cost > 50000);
        spent += (double)cost, elapsed += (double)pace.delay_ns;
    }
    assert_in_range(100 * spent / elapsed / 0.02, 85, 105);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_holds_to_the_overhead_whatever_windows_cost),
        cmocka_unit_test(a_short_run_with_costly_windows_keeps_to_it_too),
        cmocka_unit_test(a_spell_without_windows_is_followed_by_no_burst),
        cmocka_unit_test(intervals_are_jittered),
        cmocka_unit_test(the_start_is_sampled_soon_and_at_no_greater_cost),
        cmocka_unit_test(attempts_that_give_nothing_leave_no_budget_unused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
