#include "base/random.h"
#include "collector/lookahead/pacer.h"
#include "tests/support/check.h"

enum {
    MS = 1000 * 1000,
    AMPLE_STOP = 1000 * MS,
};

struct outcome {
    double spent, elapsed;
};

static struct pacer pacer_for(double overhead, uint64_t seed)
{
    struct pacer pacer;
    pacer_init(&pacer, (struct pace_settings){overhead, .max_stop_ns = AMPLE_STOP}, seed);
    return pacer;
}

// This share of the attempts give a window. Those cost between a half and one and a half of `cost`,
// less where they are shallow.
static struct outcome simulate(struct pacer *pacer, double seconds, double cost, double yield)
{
    struct outcome total = {0};
    while (total.elapsed < seconds * 1e9) {
        struct pace pace = pacer_next(pacer);
        bool gives = random_fraction(&pacer->seed) < yield;
        double paid =
            gives * cost * (0.5 + random_fraction(&pacer->seed)) * (pace.full_size ? 1 : 0.3);
        pacer_charge(
            pacer, &pace,
            (struct attempt){pace.delay_ns, (uint64_t)paid, (uint64_t)paid, .gave_window = gives});
        total.spent += paid;
        total.elapsed += (double)pace.delay_ns;
    }
    return total;
}

static unsigned percent_of_budget(struct outcome outcome, double overhead)
{
    return (unsigned)(100 * outcome.spent / outcome.elapsed / overhead);
}

TEST(it_holds_to_the_overhead_whatever_windows_cost)
{
    static const double overheads[] = {0.005, 0.02, 0.2}, costs[] = {1e5, 1e6, 4e6};
    for (size_t i = 0; i < 9; i++) {
        double overhead = overheads[i / 3], cost = costs[i % 3];
        struct pacer pacer = pacer_for(overhead, i);
        struct outcome total = simulate(&pacer, 200 * cost / overhead / 1e9, cost, 1);
        assert_in_range(percent_of_budget(total, overhead), 80, 108);
    }
}

TEST(a_short_run_with_costly_windows_keeps_to_it_too)
{
    struct outcome all = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct pacer pacer = pacer_for(0.02, 1000 * seed);
        struct outcome run = simulate(&pacer, 7, 4e6, 1);
        all.spent += run.spent, all.elapsed += run.elapsed;
    }
    assert_in_range(percent_of_budget(all, 0.02), 90, 105);
}

TEST(attempts_that_give_nothing_leave_no_budget_unused)
{
    struct pacer pacer = pacer_for(0.02, 1);
    assert_in_range(percent_of_budget(simulate(&pacer, 200, 3e6, 0.25), 0.02), 85, 105);
}

TEST(a_spell_without_windows_is_followed_by_no_burst)
{
    struct pacer pacer = pacer_for(0.02, 1);
    simulate(&pacer, 10, 1e6, 1);
    simulate(&pacer, 100, 1e6, 0);
    assert_in_range(percent_of_budget(simulate(&pacer, 1, 1e6, 1), 0.02), 50, 200);
}

TEST(intervals_are_jittered)
{
    struct pacer pacer = pacer_for(0.02, 1);
    pacer_next(&pacer);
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
    struct pacer pacer = pacer_for(0.02, 1);
    struct pace first = pacer_next(&pacer), later;
    do
        later = pacer_next(&pacer);
    while (!later.full_size);
    assert_true(first.delay_ns < 2000000 && first.interval_ns * 10 < later.interval_ns);
    assert_in_range(100 * first.limits.effort * later.interval_ns /
                        (later.limits.effort * first.interval_ns),
                    95, 105);
}

static struct pacer dense_pacer(void)
{
    struct pacer pacer;
    pacer_init(&pacer, (struct pace_settings){0.02, true, .max_stop_ns = AMPLE_STOP}, 1);
    return pacer;
}

TEST(it_is_dense_whenever_the_profile_has_not_converged)
{
    struct pacer pacer = dense_pacer();
    assert_in_range(percent_of_budget(simulate(&pacer, 2, 1e6, 1), 1), 30, 45);
    pacer.maturity = MATURITY_CONVERGED;
    assert_in_range(percent_of_budget(simulate(&pacer, 600, 1e6, 1), 0.02), 90, 105);
    pacer.maturity = MATURITY_THIN;
    assert_in_range(percent_of_budget(simulate(&pacer, 2, 1e6, 1), 1), 30, 45);
}

TEST(an_hour_that_never_converges_costs_little_more_than_the_overhead)
{
    struct pacer pacer = dense_pacer();
    assert_in_range(percent_of_budget(simulate(&pacer, 3600, 1e6, 1), 0.02), 100, 110);
}

TEST(windows_are_sized_for_the_longest_stop)
{
    for (uint64_t ns_per_effort = 2; ns_per_effort <= 8; ns_per_effort *= 2) {
        struct pacer pacer;
        pacer_init(&pacer, (struct pace_settings){0.02, .max_stop_ns = MS}, 1);
        uint64_t stop = 0;
        for (int i = 0; i < 100; i++) {
            struct pace pace = pacer_next(&pacer);
            stop = 50000 + pace.limits.effort * ns_per_effort;
            pacer_charge(&pacer, &pace,
                         (struct attempt){pace.delay_ns, stop, stop, true, stop > MS});
        }
        assert_in_range(stop, 240000, 300000);
    }
}

TEST(windows_stay_worthwhile_where_no_stop_is_short)
{
    struct pacer pacer;
    pacer_init(&pacer, (struct pace_settings){0.02, .max_stop_ns = MS}, 1);
    struct pace pace = {0};
    for (int i = 0; i < 500; i++) {
        pace = pacer_next(&pacer);
        uint64_t stop = 450000 + pace.limits.effort * 8;
        pacer_charge(&pacer, &pace, (struct attempt){pace.delay_ns, stop, stop, true, stop > MS});
    }
    assert_in_range(pace.limits.effort, 14000, 18000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_holds_to_the_overhead_whatever_windows_cost),
        cmocka_unit_test(a_short_run_with_costly_windows_keeps_to_it_too),
        cmocka_unit_test(attempts_that_give_nothing_leave_no_budget_unused),
        cmocka_unit_test(a_spell_without_windows_is_followed_by_no_burst),
        cmocka_unit_test(intervals_are_jittered),
        cmocka_unit_test(the_start_is_sampled_soon_and_at_no_greater_cost),
        cmocka_unit_test(it_is_dense_whenever_the_profile_has_not_converged),
        cmocka_unit_test(an_hour_that_never_converges_costs_little_more_than_the_overhead),
        cmocka_unit_test(windows_are_sized_for_the_longest_stop),
        cmocka_unit_test(windows_stay_worthwhile_where_no_stop_is_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
