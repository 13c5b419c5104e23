#include "aggregator/count/aggregator.h"
#include "tests/support/check.h"

static struct profile profile;
static struct aggregator aggregator;
static struct event_sink sink;

static int set_up(__attribute__((unused)) void **state)
{
    aggregator_init(&aggregator, &profile, false);
    sink = aggregator_sink(&aggregator);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    aggregator_finish(&aggregator);
    profile_clear(&profile);
    return 0;
}

static void map(pid_t pid, uint64_t start, uint64_t size, uint64_t offset, const char *path)
{
    event_emit(&sink, &(struct event){.kind = EVENT_MAP,
                                      .pid = pid,
                                      .map = {{start}, size, {offset}, path, .build_id = ""}});
}

static void task(enum event_kind kind, pid_t pid, pid_t parent)
{
    event_emit(&sink, &(struct event){.kind = kind, .pid = pid, .parent = parent});
}

static void sample(pid_t pid, uint64_t ip)
{
    event_emit(&sink, &(struct event){.kind = EVENT_SAMPLE, .pid = pid, .sample.ip = {ip}});
}

static void stack(const struct branch *newest_first, size_t count)
{
    event_emit(&sink, &(struct event){.kind = EVENT_SAMPLE,
                                      .pid = 1,
                                      .sample = {1, newest_first->to, true, count, newest_first}});
}

static const struct binary *binary_at(const char *path)
{
    vector_each (binary, &profile.binaries) {
        if (strcmp((*binary)->paths.items[0], path) == 0)
            return *binary;
    }
    require(!"there is such a binary");
}

static uint64_t samples_at(const char *path, uint64_t offset)
{
    const struct trace *sample =
        trace_table_find(&binary_at(path)->plain_samples, plain_sample_key((file_off){offset}));
    return sample ? sample->count : 0;
}

static const struct trace *trace_of(const char *path, uint64_t from, uint64_t to, uint64_t end)
{
    return trace_table_find(&binary_at(path)->traces, (struct trace_key){{from}, {to}, {end}});
}

TEST(address_space_agrees_with_a_page_array)
{
    uint64_t model[64] = {0}, seed = 2; // file offset of each address; 0 where nothing is mapped
    AUTO_VECTOR address_space space = {0};
    for (int step = 0; step < 5000; step++) {
        uint64_t start = random_below(&seed, 56), size = random_below(&seed, 9);
        uint64_t offset = 1 + random_below(&seed, 1000);
        address_space_map(&space,
                          (struct mapping){.start = {start}, .size = size, .offset = {offset}});
        for (uint64_t i = 0; i < size; i++)
            model[start + i] = offset + i;
        for (uint64_t at = 0; at < COUNT_OF(model); at++) {
            const struct mapping *found = address_space_find(&space, (run_addr){at});
            assert_int_equal(found ? found->offset.v + at - found->start.v : 0, model[at]);
        }
    }
}

TEST(children_inherit_mappings_until_they_exec)
{
    task(EVENT_EXEC, 1, 0);
    map(1, 0x1000, 0x1000, 0, "/parent");
    task(EVENT_FORK, 2, 1);
    map(1, 0x1000, 0x1000, 0, "/later");
    sample(2, 0x1010);
    task(EVENT_EXEC, 2, 0);
    sample(2, 0x1010);
    assert_int_equal(samples_at("/parent", 0x10), 1);
    assert_int_equal(binary_at("/later")->samples, 0);
    assert_int_equal(aggregator.samples[FATE_UNMAPPED], 1);
}

TEST(a_process_lives_until_its_last_thread_exits)
{
    task(EVENT_EXEC, 1, 0);
    map(1, 0x1000, 0x1000, 0, "/app");
    task(EVENT_FORK, 1, 1);
    task(EVENT_EXIT, 1, 0);
    sample(1, 0x1000);
    assert_int_equal(samples_at("/app", 0), 1);
    task(EVENT_EXIT, 1, 0);
    assert_int_equal(aggregator.processes.by_pid.count, 0);
}

TEST(a_reused_pid_starts_afresh_even_if_its_exit_was_missed)
{
    map(1, 0x1000, 0x1000, 0, "/shell");
    map(7, 0x1000, 0x2000, 0, "/old");
    task(EVENT_FORK, 7, 1);
    sample(7, 0x1000);
    sample(7, 0x2000);
    assert_int_equal(samples_at("/shell", 0), 1);
    assert_int_equal(binary_at("/old")->samples, 0);
}

TEST(anonymous_code_over_a_file_is_not_that_file)
{
    map(1, 0x1000, 0x3000, 0x100, "/app");
    map(1, 0x2000, 0x1000, 0, "//anon");
    sample(1, 0x2000);
    sample(1, 0x3000);
    assert_int_equal(aggregator.samples[FATE_OUTSIDE_FILES], 1);
    assert_int_equal(samples_at("/app", 0x2100), 1);
}

TEST(a_branch_between_binaries_counts_in_both)
{
    map(1, 0x1000, 0x1000, 0, "/app");
    map(1, 0x5000, 0x1000, 0, "/lib");
    const struct branch entries[] = {{{0x5020}, {0x1015}, 0},
                                     {{0x1010}, {0x5000}, BRANCH_MISPREDICTED}};
    stack(entries, 2);
    assert_int_equal(trace_of("/app", 0x10, NO_OFFSET, NO_OFFSET)->mispredicts, 1);
    assert_int_equal(trace_of("/lib", NO_OFFSET, 0, 0x20)->count, 1);
    assert_int_equal(trace_of("/lib", 0x20, NO_OFFSET, NO_OFFSET)->count, 1);
    assert_int_equal(trace_of("/app", NO_OFFSET, 0x15, NO_OFFSET)->count, 1);
    assert_int_equal(aggregator.tally.branches[FATE_USED], 2);
}

TEST(only_some_dropped_entries_let_their_neighbours_pair)
{
    const struct {
        struct branch entry;
        enum fate fate;
        uint64_t end;
    } cases[] = {
        {{{0xffffffff81000000}, {0x1030}, 0}, FATE_KERNEL, 0x40},
        // A signal handler's return: the kernel comes back to a place outside the run.
        {{{0xffffffff81000000}, {0x1800}, 0}, FATE_KERNEL, NO_OFFSET},
        {{{0x1030}, {0}, 0}, FATE_ZERO_ENTRY, NO_OFFSET},
        {{{0x1030}, {0x1900}, BRANCH_WRONG_PATH}, FATE_WRONG_PATH, 0x40},
        {{{0}, {0x1030}, 0}, FATE_ZERO_ENTRY, NO_OFFSET},
        {{{0x1030}, {0x1038}, BRANCH_ABORTED}, FATE_ABORTED, NO_OFFSET},
    };
    map(1, 0x1000, 0x1000, 0, "/app");
    for (uint64_t i = 0; i < COUNT_OF(cases); i++) {
        const struct branch entries[] = {
            {{0x1040}, {0x1000}, 0}, cases[i].entry, {{0x1000 + i}, {0x1020}, 0}};
        uint64_t before = aggregator.tally.branches[cases[i].fate];
        stack(entries, 3);
        assert_int_equal(aggregator.tally.branches[cases[i].fate], before + 1);
        assert_int_equal(trace_of("/app", i, 0x20, cases[i].end)->count, 1);
    }
}

TEST(a_branch_does_not_repeat_its_twin_on_the_wrong_path)
{
    map(1, 0x1000, 0x1000, 0, "/app");
    const struct branch entries[] = {{{0x1310}, {0x1000}, 0},
                                     {{0x1200}, {0x1300}, 0},
                                     {{0x1200}, {0x1300}, BRANCH_WRONG_PATH},
                                     {{0x1150}, {0x11f0}, 0}};
    stack(entries, COUNT_OF(entries));
    assert_int_equal(trace_of("/app", 0x150, 0x1f0, 0x200)->count, 1);
    assert_int_equal(trace_of("/app", 0x200, 0x300, 0x310)->count, 1);
}

TEST(a_range_cannot_run_backwards_or_into_another_copy)
{
    map(1, 0x1000, 0x1000, 0, "/app");
    map(1, 0x5000, 0x1000, 0, "/app");
    const struct branch entries[] = {
        {{0x5050}, {0x1000}, 0}, {{0x1010}, {0x1040}, 0}, {{0x1000}, {0x1020}, 0}};
    stack(entries, 3);
    assert_int_equal(aggregator.tally.ranges[FATE_IMPOSSIBLE], 2);
    assert_int_equal(aggregator.tally.ranges[FATE_USED], 0);
}

TEST(a_repeated_entry_makes_no_range_but_a_loop_does)
{
    map(1, 0x1000, 0x9000, 0, "/app");
    const struct branch far = {{0x9000}, {0x1000}, 0}, forward = {{0x2000}, {0x3000}, 0},
                        loop = {{0x1040}, {0x1010}, 0};
    stack((const struct branch[]){far, far, {{0x1500}, {0x8f00}, 0}}, 3);
    stack((const struct branch[]){{{0x3010}, {0x1000}, 0}, forward, forward}, 3);
    stack((const struct branch[]){loop, loop}, 2);
    assert_int_equal(aggregator.tally.branches[FATE_REPEATED], 2);
    assert_int_equal(aggregator.tally.ranges[FATE_USED], 3);
    assert_int_equal(trace_of("/app", 0x500, 0x7f00, 0x8000)->count, 1);
    assert_int_equal(trace_of("/app", 0x1000, 0x2000, 0x2010)->count, 1);
    assert_int_equal(trace_of("/app", 0x40, 0x10, 0x40)->count, 1);
}

// Stacks of every kind of entry, while the mappings change.
static void feed_stacks(const struct event_sink *to)
{
    static const char *const paths[] = {"/a", "/b", "/c", "//anon"};
    uint64_t seed = 3;
    for (int step = 0; step < 30000; step++) {
        if (step % 2000 < 2)
            event_emit(to, &(struct event){.kind = EVENT_MAP,
                                           .pid = 1,
                                           .map = {{0x10 + 0x10 * (uint64_t)(step % 2)},
                                                   0x10,
                                                   .path = paths[random_below(&seed, 4)],
                                                   .build_id = ""}});
        struct branch entries[32];
        for (size_t i = 0; i < COUNT_OF(entries); i++)
            entries[i] = (struct branch){
                {random_below(&seed, 0x32)}, {random_below(&seed, 0x32)}, random_below(&seed, 2)};
        event_emit(to, &(struct event){
                           .kind = EVENT_SAMPLE,
                           .pid = 1,
                           .sample = {1, entries->to, true, random_below(&seed, 33), entries}});
    }
}

static void finish_and_compare(struct aggregator *other, size_t binaries)
{
    aggregator_gather(other);
    assert_memory_equal(other->tally.branches, aggregator.tally.branches,
                        sizeof other->tally.branches);
    assert_memory_equal(other->tally.ranges, aggregator.tally.ranges, sizeof other->tally.ranges);
    const struct profile *theirs = other->profile;
    aggregator_finish(other);
    require(theirs->binaries.count == binaries && profile.binaries.count == binaries);
    for (size_t i = 0; i < binaries; i++) {
        const struct trace_table *table = &theirs->binaries.items[i]->traces,
                                 *wanted = &profile.binaries.items[i]->traces;
        require(table->count == wanted->count && wanted->count > 100);
        trace_table_each (trace, wanted) {
            const struct trace *found = trace_table_find(table, trace->key);
            assert_memory_equal(found, trace, offsetof(struct trace, seen_in));
            assert_int_equal(found->seen_in == SEVERAL_STACKS, trace->seen_in == SEVERAL_STACKS);
        }
    }
}

TEST(helpers_change_no_count)
{
    AUTO(profile_clear) struct profile helped = {0};
    struct aggregator spread;
    aggregator_init(&spread, &helped, false);
    for (int i = 0; i < 3; i++)
        aggregator_add_tally_thread(&spread);
    struct event_sink spread_sink = aggregator_sink(&spread);
    feed_stacks(&spread_sink);
    feed_stacks(&sink);
    finish_and_compare(&spread, 3);
}

// A mapping for each byte, with `piece` at 1, leaves next to no entry to tally_ordinary().
static void feed_dirty_stacks(const struct event_sink *to, uint64_t piece)
{
    static const uint64_t flags[16] = {BRANCH_MISPREDICTED, BRANCH_ABORTED, BRANCH_WRONG_PATH,
                                       BRANCH_SPECULATION};
    for (uint64_t at = 0; at < 0x30; at += piece)
        event_emit(to, &(struct event){.kind = EVENT_MAP,
                                       .pid = 1,
                                       .map = {{at},
                                               piece,
                                               {0x1000 + at % 0x10 + at / 0x10 * 0x100},
                                               at < 0x20 ? "/a" : "/b",
                                               .build_id = ""}});
    uint64_t seed = 4;
    for (int step = 0; step < 20000; step++) {
        struct branch entries[40];
        uint64_t base = 0x10 * random_below(&seed, 3);
        for (size_t i = 0; i < COUNT_OF(entries); i++) {
            entries[i] = (struct branch){{base + random_below(&seed, 0x11)},
                                         {base + random_below(&seed, 0x11)},
                                         flags[random_below(&seed, COUNT_OF(flags))]};
            uint64_t fault = random_below(&seed, 16);
            entries[i].from.v |= fault == 0 ? UINT64_C(1) << 63 : 0;
            entries[i] = entries[i - (i && fault == 1)];
        }
        event_emit(to, &(struct event){.kind = EVENT_SAMPLE,
                                       .pid = 1,
                                       .sample = {1, entries->to, true, random_below(&seed, 41),
                                                  entries, .weight = step % 3, .repeats = step % 4,
                                                  .is_continuation = step % 5 > 2}});
    }
}

TEST(the_short_way_changes_no_count)
{
    AUTO(profile_clear) struct profile in_pieces = {0};
    struct aggregator other;
    aggregator_init(&other, &in_pieces, false);
    struct event_sink other_sink = aggregator_sink(&other);
    feed_dirty_stacks(&other_sink, 1);
    feed_dirty_stacks(&sink, 0x10);
    finish_and_compare(&other, 2);
}

TEST(a_weight_multiplies_counts_and_not_what_was_observed)
{
    map(1, 0x1000, 0x1000, 0, "/a");
    const struct branch loop = {{0x1040}, {0x1010}, BRANCH_MISPREDICTED};
    const struct branch entries[] = {loop, loop, loop, loop};
    struct event event = {.kind = EVENT_SAMPLE,
                          .pid = 1,
                          .sample = {1, loop.to, true, 4, entries, .weight = UINT32_MAX}};
    event_emit(&sink, &event);
    event.sample.is_continuation = true;
    event_emit(&sink, &event);
    aggregator_flush(&aggregator);
    const struct trace *trace = trace_of("/a", 0x40, 0x10, 0x40);
    assert_int_equal(trace->count, 6 * (uint64_t)UINT32_MAX);
    assert_int_equal(trace->mispredicts, trace->count);
    assert_int_equal(trace->observed, 6);
    assert_int_equal(counters_get(&profile.counters, "branches.used"), 8);
    assert_int_equal(counters_get(&profile.counters, "ranges.used"), 6);
    assert_int_equal(counters_get(&profile.counters, "samples.used"), 1);
}

TEST(a_trace_table_agrees_with_an_array)
{
    static uint64_t model[1 << 18];
    AUTO(trace_table_clear) struct trace_table table = {0};
    struct trace_batch batch = {0};
    uint64_t seed = 5;
    // Keys that differ in the top of `end` alone have the same hash.
#define KEY(n) ((struct trace_key){{(n) >> 10}, {(n) >> 2 & 0xff}, {(n) << 62}})
    for (size_t step = 0; step < COUNT_OF(model); step++) {
        uint64_t n = random_below(&seed, COUNT_OF(model)), count = 1 + step % 7;
        model[n] += count;
        trace_batch_add(&batch, &table, (struct trace){KEY(n), count, 2 * count, .observed = 1});
    }
    trace_batch_flush(&batch);
    size_t distinct = 0;
    for (uint64_t n = 0; n < COUNT_OF(model); n++) {
        const struct trace *trace = trace_table_find(&table, KEY(n));
        require(trace ? trace->count == model[n] && trace->mispredicts == 2 * model[n] : !model[n]);
        distinct += model[n] != 0;
    }
    assert_int_equal(table.count, distinct);
}

#define WITH_AGGREGATOR(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(address_space_agrees_with_a_page_array),
        WITH_AGGREGATOR(children_inherit_mappings_until_they_exec),
        WITH_AGGREGATOR(a_process_lives_until_its_last_thread_exits),
        WITH_AGGREGATOR(a_reused_pid_starts_afresh_even_if_its_exit_was_missed),
        WITH_AGGREGATOR(anonymous_code_over_a_file_is_not_that_file),
        WITH_AGGREGATOR(a_branch_between_binaries_counts_in_both),
        WITH_AGGREGATOR(only_some_dropped_entries_let_their_neighbours_pair),
        WITH_AGGREGATOR(a_branch_does_not_repeat_its_twin_on_the_wrong_path),
        WITH_AGGREGATOR(a_range_cannot_run_backwards_or_into_another_copy),
        WITH_AGGREGATOR(a_repeated_entry_makes_no_range_but_a_loop_does),
        WITH_AGGREGATOR(helpers_change_no_count),
        WITH_AGGREGATOR(the_short_way_changes_no_count),
        WITH_AGGREGATOR(a_weight_multiplies_counts_and_not_what_was_observed),
        cmocka_unit_test(a_trace_table_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
