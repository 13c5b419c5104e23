#include "base/random.h"
#include "tests/support/check.h"
#include "tools/optimize/judging/estimate.h"

#include <math.h>

enum {
    TRIALS = 2000,
};

// Noise of some 5%, and one run in twenty held up by half.
static double noisy_time(uint64_t *seed)
{
    double noise = random_fraction(seed) + random_fraction(seed) + random_fraction(seed);
    return exp(0.1 * noise) * (random_fraction(seed) < 0.05 ? 1.5 : 1);
}

// Stops as p2b-optimize does.
static struct gain measure(double true_ratio, size_t most_pairs, uint64_t *seed)
{
    AUTO_VECTOR ratio_list ratios = {0};
    while (ratios.count < most_pairs && !gain_is_tight(&ratios))
        vector_push(&ratios, true_ratio * noisy_time(seed) / noisy_time(seed));
    return gain_estimate(&ratios);
}

TEST(the_interval_holds_the_truth_despite_early_stopping)
{
    static const size_t limits[] = {3, 6, 12, 40};
    static const double gains[] = {0, 5, 40};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(limits) * COUNT_OF(gains); i++) {
        double truth = gains[i % COUNT_OF(gains)];
        int misses = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct gain gain = measure(1 + truth / 100, limits[i / COUNT_OF(gains)], &seed);
            misses += gain.low > truth || gain.high < truth;
        }
        assert_in_range(misses, 1, TRIALS * 3 / 100);
    }
}

TEST(a_gain_of_the_size_of_the_noise_is_found_in_forty_pairs)
{
    uint64_t seed = 2;
    int found = 0;
    for (int trial = 0; trial < TRIALS; trial++)
        found += measure(1.07, 40, &seed).low > 0;
    assert_in_range(found, TRIALS * 9 / 10, TRIALS);
}

// The logarithms 0.1, 0.2 and 0.3 have a standard error of 0.1 / sqrt(3), and t is 9.925.
TEST(three_pairs_give_students_interval)
{
    double items[] = {exp(0.1), exp(0.3), exp(0.2)};
    struct gain gain = gain_estimate(&(ratio_list){items, 3, 3});
    assert_float_equal(gain.estimate, 22.14, 0.01);
    assert_float_equal(gain.low, -31.13, 0.01);
    assert_float_equal(gain.high, 116.63, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_holds_the_truth_despite_early_stopping),
        cmocka_unit_test(a_gain_of_the_size_of_the_noise_is_found_in_forty_pairs),
        cmocka_unit_test(three_pairs_give_students_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
