#include "aggregator/formats/raw.h"
#include "base/file.h"
#include "tests/support/check.h"

#include <fcntl.h>
#include <zlib.h>

struct bytes {
    char *data;
    size_t size;
};

static struct bytes bytes_of(const struct profile *profile)
{
    struct bytes bytes = {0};
    FILE *out = open_memstream(&bytes.data, &bytes.size);
    require(out);
    raw_write(out, profile);
    fclose(out);
    return bytes;
}

static void assert_same(const struct profile *a, const struct profile *b)
{
    AUTO_FREE struct bytes left = bytes_of(a), right = bytes_of(b);
    assert_int_equal(left.size, right.size);
    assert_memory_equal(left.data, right.data, left.size);
}

static file_off random_offset(uint64_t *seed)
{
    static const uint64_t bases[] = {0, 0x1000, 0x500000000, NO_OFFSET - 3};
    return (file_off){bases[random_below(seed, COUNT_OF(bases))] + random_below(seed, 4)};
}

static void add_random_counts(struct profile *profile, uint64_t seed)
{
    static char *const build_ids[] = {"", "ab", "0123456789abcdef0123456789abcdef0123456789abcdef"};
    for (int i = 0; i < 100; i++) {
        struct binary_id id = {build_ids[random_below(&seed, 3)],
                               .layout = 11 + random_below(&seed, 2)};
        AUTO_FREE char *path = xasprintf("/a b/\n%d", (int)random_below(&seed, 30));
        struct binary *binary = profile_binary(profile, &id, path);
        struct trace_key key = {random_offset(&seed), random_offset(&seed), random_offset(&seed)};
        trace_table_add_trace(
            &binary->traces,
            (struct trace){key, 2 + (random_next(&seed) >> 20), random_below(&seed, 3),
                           1 + random_below(&seed, 2),
                           random_below(&seed, 2) ? ONE_STORED_STACK : SEVERAL_STACKS});
        binary->presummed += random_below(&seed, 2);
        binary->traces.stacks += random_below(&seed, 2);
        trace_table_add(&binary->plain_samples, plain_sample_key(random_offset(&seed)), 1, 0);
        trace_table_add_trace(
            &binary->control_samples,
            (struct trace){plain_sample_key(random_offset(&seed)), 1000, .observed = 1});
        binary->samples++;
        counters_add(&profile->counters, random_below(&seed, 2) ? "runs" : "not.yet.known", 1);
    }
}

TEST(stored_profiles_add_exactly_and_in_any_order)
{
    for (uint64_t seed = 0; seed < 60; seed += 3) {
        AUTO(profile_clear) struct profile at_once = {0}, from_files = {0};
        for (uint64_t part = 0; part < 3; part++) {
            add_random_counts(&at_once, seed + part);
            AUTO(profile_clear) struct profile one = {0};
            add_random_counts(&one, seed + 2 - part);
            AUTO_FREE struct bytes stored = bytes_of(&one);
            assert_ok(raw_parse(stored.data, stored.size, &from_files));
        }
        assert_same(&at_once, &from_files);
    }
}

static struct bytes bytes_of_run(uint64_t seed)
{
    AUTO(profile_clear) struct profile run = {0};
    add_random_counts(&run, seed);
    vector_each (binary, &run.binaries) {
        struct context_tree *tree = &(*binary)->contexts;
        context_id context = context_tree_enter(tree, NO_CALLER, random_offset(&seed));
        trace_table_add(&tree->ranges, context_key(context, (file_off){1}, (file_off){2}), 3, 0);
        tree->offered = 3;
    }
    // The largest of these take some counts to their limit.
    profile_set_worth(&run,
                      (struct worth){6 << random_below(&seed, 24), 1 + random_below(&seed, 9)});
    return bytes_of(&run);
}

static void add_runs(struct profile *profile, const uint64_t *seeds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE struct bytes stored = bytes_of_run(seeds[i]);
        assert_ok(raw_parse(stored.data, stored.size, profile));
    }
}

TEST(runs_of_different_worth_add_in_any_order_and_grouping)
{
    for (uint64_t seed = 0; seed < 120; seed += 3) {
        AUTO(profile_clear) struct profile in_turn = {0}, pair = {0}, grouped = {0};
        add_runs(&in_turn, (uint64_t[]){seed, seed + 1, seed + 2}, 3);
        add_runs(&pair, (uint64_t[]){seed + 2, seed}, 2);
        add_runs(&grouped, (uint64_t[]){seed + 1}, 1);
        profile_add_copy(&grouped, &pair);
        assert_same(&in_turn, &grouped);
    }
}

TEST(an_early_look_ahead_profile_counts_for_its_running_time)
{
    // One binary with one trace of 100 branches, in a run of 1,000 microseconds.
    char stored[] = RAW_MAGIC "\1\0\0\0\2branches.seen\0\x64windows.running_us\0\xe8\7"
                              "\1\0\1\0\0\0\0\1/a\0\1\1\2\2\2\x64\0\0sum";
    uint32_t checksum =
        (uint32_t)crc32_z(0, (const Bytef *)stored, sizeof stored - sizeof checksum);
    memcpy(stored + sizeof stored - sizeof checksum, &checksum, sizeof checksum);
    AUTO(profile_clear) struct profile profile = {0};
    assert_ok(raw_parse(stored, sizeof stored, &profile));
    struct branch_totals totals = binary_branch_totals(profile.binaries.items[0]);
    assert_int_equal(totals.observed, 100);
    assert_int_equal(totals.executions, 400000);
}

TEST(any_damage_is_refused_and_changes_nothing)
{
    AUTO(profile_clear) struct profile original = {0}, target = {0};
    add_random_counts(&original, 7);
    AUTO_FREE struct bytes stored = bytes_of(&original);
    for (size_t at = 0; at < stored.size; at++) {
        assert_error_says(raw_parse(stored.data, at, &target), "it ");
        stored.data[at] ^= 0x10;
        assert_error_says(raw_parse(stored.data, stored.size, &target), "it ");
        stored.data[at] ^= 0x10;
    }
    assert_int_equal(target.binaries.count + target.counters.count, 0);
    stored.data[8] = 99;
    assert_error_says(raw_parse(stored.data, stored.size, &target), "use a newer p2b");
}

TEST(nonsense_under_a_good_checksum_is_refused_or_read)
{
    AUTO(profile_clear) struct profile original = {0};
    add_random_counts(&original, 8);
    uint64_t seed = 9, refused = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_FREE struct bytes stored = bytes_of(&original);
        size_t body = stored.size - 4;
        stored.data[12 + random_below(&seed, body - 12)] = (char)random_next(&seed);
        uint32_t checksum = (uint32_t)crc32_z(0, (const Bytef *)stored.data, body);
        memcpy(stored.data + body, &checksum, sizeof checksum);
        AUTO(profile_clear) struct profile target = {0};
        AUTO_ERROR struct error *error = raw_parse(stored.data, stored.size, &target);
        assert_int_equal(error != NULL, target.binaries.count == 0);
        refused += error != NULL;
    }
    assert_in_range(refused, 100, 1999);
}

TEST(an_unopened_binary_joins_its_only_twin)
{
    AUTO(profile_clear) struct profile profile = {0};
    const struct binary_id ids[] = {{"aa", .layout = 0},
                                    {"aa", .layout = 5},
                                    {"bb", .layout = 0},
                                    {"bb", .layout = 6},
                                    {"bb", .layout = 7}};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        profile_binary(&profile, &ids[i], "/app")->samples = 1;
    profile_tidy(&profile);
    assert_int_equal(profile.binaries.count, 4);
    assert_int_equal(profile.binaries.items[0]->samples, 2);
}

TEST(each_kind_of_id_survives_packing)
{
    const struct binary_id ids[] = {
        {"aa", .layout = 77},
        {"aa", .origin = ORIGIN_MODULE},
        {"", .layout = 77, .device = 1, .inode = 2, .size = 3, .modified_ns = 4},
        {"", .origin = ORIGIN_TEXT, .incarnation = 4},
    };
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct binary_id id = binary_id_unpack(ids[i].build_id, binary_id_pack(&ids[i]));
        assert_int_equal(id.origin, ids[i].origin);
        assert_int_equal(id.layout, ids[i].layout);
        assert_int_equal(id.modified_ns, ids[i].modified_ns);
        assert_int_equal(id.incarnation, ids[i].incarnation);
    }
}

TEST(version_1_stays_readable)
{
    AUTO(profile_clear) struct profile profile = {0};
    AUTO_CLOSE int fd = -1;
    assert_ok(file_open_regular(AT_FDCWD, P2B_SOURCE_DIR "/tests/data/version-1.p2b", &fd));
    assert_ok(raw_read(fd, &profile));
    assert_int_equal(counters_get(&profile.counters, "samples.seen"), 300);
    require(profile.binaries.count == 2);

    const struct binary *plain = profile.binaries.items[0], *branchy = profile.binaries.items[1];
    assert_int_equal(binary_id_compare(&plain->id, &(struct binary_id){"", ORIGIN_FILE, 9, 2049, 77,
                                                                       4096, 123456789, 0, 0}),
                     0);
    assert_int_equal(
        trace_table_find(&plain->plain_samples, plain_sample_key((file_off){0x1234}))->count, 200);
    assert_string_equal(branchy->id.build_id, "00ff10");
    assert_string_equal(branchy->paths.items[1], "/srv/my app");
    assert_int_equal(branchy->samples, 100);
    const struct trace *loop =
        trace_table_find(&branchy->traces, (struct trace_key){{0x1040}, {0x1000}, {0x1040}});
    assert_int_equal(loop->count, 3000);
    assert_int_equal(loop->mispredicts, 12);
    assert_int_equal(
        trace_table_find(&branchy->traces, (struct trace_key){{NO_OFFSET}, {0x1000}, {NO_OFFSET}})
            ->count,
        5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stored_profiles_add_exactly_and_in_any_order),
        cmocka_unit_test(runs_of_different_worth_add_in_any_order_and_grouping),
        cmocka_unit_test(an_early_look_ahead_profile_counts_for_its_running_time),
        cmocka_unit_test(any_damage_is_refused_and_changes_nothing),
        cmocka_unit_test(nonsense_under_a_good_checksum_is_refused_or_read),
        cmocka_unit_test(an_unopened_binary_joins_its_only_twin),
        cmocka_unit_test(each_kind_of_id_survives_packing),
        cmocka_unit_test(version_1_stays_readable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
