// Real branch stacks, byte for byte, through a small ring into the code that drains live ones. The
// expected figures are perf's and simpleperf's.
#include "aggregator/count/aggregator.h"
#include "collector/perf/events/ring_set.h"
#include "tests/support/check.h"
#include "tests/support/fake_ring.h"
#include "tests/support/recording.h"

enum {
    RING_SIZE = 8192
};

// Returns how many records wrapped around the end of the ring.
static size_t replay_as(bool kernel_mode, const char *name, struct profile *profile)
{
    AUTO(recording_free) struct recording recording;
    recording_load(&recording, name);
    AUTO(fake_ring_deinit) struct fake_ring kernel;
    AUTO(ring_set_clear) ring_set rings = {0};
    struct ring_member member = {.fd = fake_ring_init(&kernel, RING_SIZE),
                                 .layout = recording.layout};
    assert_ok(ring_map(&member.ring, member.fd, RING_SIZE / 4096));
    vector_push(&rings, member);

    struct aggregator aggregator;
    aggregator_init(&aggregator, profile, false);
    aggregator.kernel = kernel_mode;
    struct event_sink sink = aggregator_sink(&aggregator);
    vector_each (record, &recording.records) {
        if (fake_ring_write(&kernel, *record))
            continue;
        ring_set_drain(&rings, &sink);
        assert_true(fake_ring_write(&kernel, *record));
    }
    ring_set_drain(&rings, &sink);
    aggregator_finish(&aggregator);
    return kernel.wraps;
}

static size_t replay(const char *name, struct profile *profile)
{
    return replay_as(false, name, profile);
}

TEST(every_sample_and_branch_entry_is_accounted_for)
{
    static const struct {
        const char *name;
        uint64_t samples, branches, zero_entries, throttled;
    } files[] = {
        {"intel-lbr32-skylake.data", 13, 416, 29, 0},
        {"intel-lbr16-callchain.data", 1856, 29696, 296, 0},
        {"intel-lbr16-raw-callchain.data", 513, 8208, 15, 0},
        {"simpleperf-lbr32.data", 19, 386, 0, 0},
        {"simpleperf-lbr16-lost.data", 150, 2400, 0, 0},
        {"amd-zen4-lbrv2.data", 8, 128, 0, 2},
        {"arm64-etm-kernel.data", 24, 1445, 0, 0},
        {"arm64-etm-hwindex.data", 5, 116, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(profile_clear) struct profile profile = {0};
        print_message("%s\n", files[i].name);
        assert_true(replay(files[i].name, &profile) > 0);
        const counter_set *counters = &profile.counters;
        assert_int_equal(counters_get(counters, "samples.seen"), files[i].samples);
        assert_int_equal(counters_get(counters, "branches.seen"), files[i].branches);
        assert_int_equal(counters_get(counters, "branches.dropped.zero_entry"),
                         files[i].zero_entries);
        assert_int_equal(counters_get(counters, COUNTER_THROTTLED), files[i].throttled);
        assert_int_equal(counters_get(counters, COUNTER_MALFORMED), 0);
    }
}

TEST(kernel_entries_are_told_apart)
{
    AUTO(profile_clear) struct profile skylake = {0}, system_wide = {0};
    replay("intel-lbr32-skylake.data", &skylake);
    assert_int_equal(counters_get(&skylake.counters, "branches.dropped.kernel"), 323);
    replay("intel-lbr16-callchain.data", &system_wide);
    assert_int_equal(counters_get(&system_wide.counters, "samples.dropped.kernel"), 631);
}

// From `perf script -F brstack` and the kernel's range in `--show-mmap-events`: the entries that
// lead into the kernel proper, and the commonest of them as offsets from the start of its code.
// In one file, a forward branch follows itself 58 times.
TEST(kernel_stacks_are_counted_from_the_start_of_its_code)
{
    static const struct {
        const char *name;
        enum elf_origin origin;
        uint64_t entries, from, to, count;
    } files[] = {
        {"amd-zen4-lbrv2.data", ORIGIN_TEXT, 128, 0x3022c4, 0x3022b2, 25},
        {"arm64-etm-kernel.data", ORIGIN_STEXT, 1445, 0xd7dcc, 0xd7dfc, 320},
        {"intel-lbr32-skylake.data", ORIGIN_TEXT, 323, 0xa473, 0xa3e3, 12},
        {"intel-lbr16-callchain.data", ORIGIN_STEXT, 9688 - 58, 0x249aa5, 0x249ac5, 118},
        {"intel-lbr16-raw-callchain.data", ORIGIN_STEXT, 3332, 0x1c4898, 0x1c487a, 64},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(profile_clear) struct profile profile = {0};
        print_message("%s\n", files[i].name);
        replay_as(true, files[i].name, &profile);
        uint64_t entries = 0, count = 0;
        vector_each (binary, &profile.binaries) {
            assert_true(binary_is_kernel_code(*binary) || !binary_was_hit(*binary));
            if ((*binary)->id.origin != files[i].origin)
                continue;
            trace_table_each (trace, &(*binary)->traces) {
                entries += trace->key.to.v != NO_OFFSET ? trace->count : 0;
                count += trace->key.from.v == files[i].from && trace->key.to.v == files[i].to
                             ? trace->count
                             : 0;
            }
        }
        assert_int_equal(entries, files[i].entries);
        assert_int_equal(count, files[i].count);
    }
}

TEST(counts_equal_those_of_simpleperf)
{
    AUTO(profile_clear) struct profile profile = {0};
    replay("simpleperf-lbr32.data", &profile);
    // simpleperf gives link addresses, which in this file lie one page above the offsets.
    const uint64_t page = 0x1000;
    uint64_t outer = 0, inner = 0, outer_runs = 0, inner_runs = 0;
    vector_each (binary, &profile.binaries) {
        if (strcmp((*binary)->paths.items[0], "/home/yabinc/lbr_test_loop") != 0)
            continue;
        trace_table_each (trace, &(*binary)->traces) {
            uint64_t from = trace->key.from.v + page, to = trace->key.to.v + page,
                     end = trace->key.end.v + page;
            outer += from == 0x191b && to == 0x1910 ? trace->count : 0;
            inner += from == 0x194d && to == 0x1940 ? trace->count : 0;
            outer_runs += to == 0x1910 && end == 0x191b ? trace->count : 0;
            inner_runs += to == 0x1940 && end == 0x194d ? trace->count : 0;
        }
    }
    assert_int_equal(outer, 32);
    assert_int_equal(inner, 353);
    assert_int_equal(outer_runs, 31);
    assert_int_equal(inner_runs, 341);
}

int main(void)
{
    shared_folder();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_and_branch_entry_is_accounted_for),
        cmocka_unit_test(kernel_entries_are_told_apart),
        cmocka_unit_test(kernel_stacks_are_counted_from_the_start_of_its_code),
        cmocka_unit_test(counts_equal_those_of_simpleperf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
