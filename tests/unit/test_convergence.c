#include "aggregator/count/aggregator.h"
#include "aggregator/formats/raw.h"
#include "aggregator/resolve/verdict/convergence.h"
#include "base/file.h"
#include "base/random.h"
#include "tests/support/check.h"

#include <fcntl.h>
#include <math.h>

enum {
    LOOPS = 4000,
    LOOP_BYTES = 0x10,
    TURNS = 50,
    CODE_START = 0x1000,
};

// A program of many loops, of which the nth is entered in proportion to 1/n.
static double chance_of(uint64_t loop)
{
    return log((double)(loop + 2) / (double)(loop + 1)) / log(LOOPS + 1);
}

static uint64_t draw_loop(uint64_t *seed)
{
    return (uint64_t)pow(LOOPS + 1, random_fraction(seed)) - 1;
}

// Each stack lies in one loop, so all that it holds is observed many times over.
static void record(struct profile *profile, size_t stacks, uint32_t weight, uint64_t *seed)
{
    struct aggregator aggregator;
    aggregator_init(&aggregator, profile, false);
    struct event_sink sink = aggregator_sink(&aggregator);
    event_emit(
        &sink,
        &(struct event){
            .kind = EVENT_MAP,
            .pid = 1,
            .map = {{CODE_START}, (uint64_t)LOOPS * LOOP_BYTES, {0}, "/app", .build_id = ""}});
    for (size_t i = 0; i < stacks; i++) {
        run_addr top = {CODE_START + draw_loop(seed) * LOOP_BYTES};
        struct branch turns[TURNS];
        for (size_t turn = 0; turn < TURNS; turn++)
            turns[turn] = (struct branch){{top.v + 8}, top, 0};
        event_emit(&sink,
                   &(struct event){.kind = EVENT_SAMPLE,
                                   .pid = 1,
                                   .sample = {1, top, true, TURNS, turns, .weight = weight}});
    }
    aggregator_finish(&aggregator);
}

static struct convergence convergence_of(const struct profile *profile)
{
    require(profile->binaries.count == 1);
    return convergence_measure(profile->binaries.items[0]);
}

static double share_missing(const struct profile *profile)
{
    double missing = 0;
    for (uint64_t loop = 0, top = 0; loop < LOOPS; loop++, top += LOOP_BYTES) {
        struct trace_key key = {{top + 8}, {top}, {top + 8}};
        missing += trace_table_find(&profile->binaries.items[0]->traces, key) ? 0 : chance_of(loop);
    }
    return missing;
}

static void add_through_a_file(struct profile *sum, const struct profile *part)
{
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    require(out);
    raw_write(out, part);
    fclose(out);
    assert_ok(raw_parse(bytes, size, sum));
}

TEST(novelty_is_the_share_that_is_still_missing)
{
    for (uint64_t seed = 1, stacks = 1000; stacks <= 64000; stacks *= 4) {
        AUTO(profile_clear) struct profile profile = {0};
        record(&profile, stacks, 7, &seed);
        struct convergence convergence = convergence_of(&profile);
        assert_in_range(100 * convergence.novelty / share_missing(&profile), 80, 120);
        assert_int_equal(convergence_shortfall(convergence) <= 1,
                         share_missing(&profile) < NOVELTY_LIMIT);
    }
}

TEST(stored_runs_add_up_to_the_novelty_of_one_long_run)
{
    AUTO(profile_clear) struct profile whole = {0}, sum = {0};
    uint64_t seed = 2, same_seed = seed;
    record(&whole, 3000, 7, &seed);
    for (int run = 0; run < 30; run++) {
        AUTO(profile_clear) struct profile part = {0};
        record(&part, 100, 7, &same_seed);
        add_through_a_file(&sum, &part);
    }
    assert_false(convergence_of(&sum).is_blind);
    assert_float_equal(convergence_of(&sum).novelty, convergence_of(&whole).novelty, 1e-9);
}

TEST(a_sparse_run_that_outweighs_a_dense_one_is_what_counts)
{
    AUTO(profile_clear) struct profile profile = {0};
    uint64_t seed = 3;
    record(&profile, 2000, 1, &seed);
    double dense = convergence_of(&profile).novelty;
    struct binary *binary = profile.binaries.items[0];
    trace_table_add_trace(
        &binary->traces,
        (struct trace){{{1}, {2}, {3}}, (uint64_t)2000 * TURNS, 0, TURNS, ONE_STORED_STACK});
    assert_float_equal(convergence_of(&profile).novelty, (dense + 1) / 2, 1e-6);
}

// As with a server that spends most of its time in the C library.
TEST(a_stack_counts_once_for_each_binary_that_it_runs_through)
{
    AUTO(profile_clear) struct profile profile = {0}, stored = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, false);
    struct event_sink sink = aggregator_sink(&aggregator);
    const run_addr app = {0x1000}, library = {0x9000};
    event_emit(&sink, &(struct event){.kind = EVENT_MAP,
                                      .pid = 1,
                                      .map = {app, 0x1000, {0}, "/app", .build_id = "aa"}});
    event_emit(&sink, &(struct event){.kind = EVENT_MAP,
                                      .pid = 1,
                                      .map = {library, 0x1000, {0}, "/lib", .build_id = "bb"}});
    const struct branch call = {{app.v + 8}, library, 0}, back = {{library.v + 8}, app, 0};
    struct branch branches[] = {call, back, call, back};
    for (int i = 0; i < 150; i++)
        event_emit(&sink, &(struct event){.kind = EVENT_SAMPLE,
                                          .pid = 1,
                                          .sample = {1, library, true, 4, branches}});
    aggregator_finish(&aggregator);
    add_through_a_file(&stored, &profile);
    assert_int_equal(stored.binaries.count, 2);
    vector_each (binary, &stored.binaries)
        assert_int_equal(convergence_measure(*binary).samples, 150);
}

TEST(a_profile_of_an_early_version_cannot_tell)
{
    AUTO(profile_clear) struct profile profile = {0};
    AUTO_CLOSE int fd = -1;
    assert_ok(file_open_regular(AT_FDCWD, P2B_SOURCE_DIR "/tests/data/version-1.p2b", &fd));
    assert_ok(raw_read(fd, &profile));
    assert_true(convergence_measure(profile.binaries.items[1]).is_blind);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(novelty_is_the_share_that_is_still_missing),
        cmocka_unit_test(stored_runs_add_up_to_the_novelty_of_one_long_run),
        cmocka_unit_test(a_sparse_run_that_outweighs_a_dense_one_is_what_counts),
        cmocka_unit_test(a_stack_counts_once_for_each_binary_that_it_runs_through),
        cmocka_unit_test(a_profile_of_an_early_version_cannot_tell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
