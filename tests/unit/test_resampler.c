#include "collector/perf_writer/resampler.h"
#include "tests/support/check.h"

enum {
    KINDS = 4,
    ROUNDS = 30000,
};

static void count_by_type(void *context, const struct perf_event_header *record)
{
    ((uint64_t *)context)[record->type]++;
}

// Each round has one record of each kind, so an even stride would always pick the same ones.
static void resample(const uint32_t *weights, const size_t *branches, uint64_t *copies)
{
    AUTO(resampler_deinit) struct resampler resampler = {0};
    assert_ok(resampler_open(&resampler, NULL));
    for (uint32_t i = 0; i < KINDS * ROUNDS; i++) {
        struct perf_event_header record = {i % KINDS, 0, sizeof record};
        resampler_add(&resampler, &record, weights[record.type], branches[record.type]);
    }
    assert_ok(resampler_replay(&resampler, count_by_type, copies));
}

TEST(samples_come_out_in_proportion_and_hold_as_many_branches)
{
    uint64_t copies[KINDS] = {0};
    resample((uint32_t[]){0, 200, 2000, 20000}, (size_t[]){0, 10, 100, 10}, copies);
    assert_int_equal(copies[0], ROUNDS);
    assert_in_range(copies[3], 9.9 * (double)copies[2], 10.1 * (double)copies[2]);
    assert_in_range(copies[2], 9.9 * (double)copies[1], 10.1 * (double)copies[1]);
    assert_in_range(10 * copies[1] + 100 * copies[2] + 10 * copies[3], 119 * ROUNDS, 121 * ROUNDS);
}

TEST(equal_weights_keep_every_sample_once)
{
    uint64_t copies[KINDS] = {0};
    resample((uint32_t[]){777, 777, 777, 777}, (size_t[]){0, 1, 7, 2000}, copies);
    for (size_t kind = 0; kind < KINDS; kind++)
        assert_int_equal(copies[kind], ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_come_out_in_proportion_and_hold_as_many_branches),
        cmocka_unit_test(equal_weights_keep_every_sample_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
