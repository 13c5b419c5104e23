#include "aggregator/model/stop_times.h"
#include "tests/support/check.h"

static void add_stop(counter_set *counters, uint64_t microseconds)
{
    AUTO_FREE char *name = stop_times_counter(microseconds);
    counters_add(counters, name, 1);
}

TEST(a_time_is_rounded_up_by_at_most_a_sixteenth)
{
    for (uint64_t time = 1; time < UINT64_C(1) << 36; time += time / 7 + 1) {
        AUTO(counters_clear) counter_set counters = {0};
        add_stop(&counters, time);
        assert_in_range(stop_times_quantile(&counters, 1), time, time + time / 16);
    }
}

TEST(quantiles_go_by_time_and_not_by_name)
{
    AUTO(counters_clear) counter_set counters = {0};
    counters_add(&counters, "windows.taken", 1000);
    assert_int_equal(stop_times_quantile(&counters, 0.5), 0);
    for (uint64_t time = 1000; time; time--)
        add_stop(&counters, time);
    assert_in_range(stop_times_quantile(&counters, 0.5), 500, 532);
    assert_in_range(stop_times_quantile(&counters, 0.05), 50, 54);
    assert_in_range(stop_times_quantile(&counters, 1), 1000, 1063);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_is_rounded_up_by_at_most_a_sixteenth),
        cmocka_unit_test(quantiles_go_by_time_and_not_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
