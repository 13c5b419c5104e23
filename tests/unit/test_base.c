#include "base/cursor.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/u64_map.h"
#include "tests/support/check.h"

#include <errno.h>

static void assert_made(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

TEST(printable_text_keeps_utf8_and_escapes_the_rest)
{
    assert_made(text_printable("caf\xc3\xa9 \xf0\x9f\x94\xa5"), "caf\xc3\xa9 \xf0\x9f\x94\xa5");
    assert_made(text_printable("\033[2J\n"), "\\x1b[2J\\x0a");
    assert_made(text_printable("\xc2\x9b"), "\\xc2\\x9b");          // an 8-bit escape
    assert_made(text_printable("\xc0\xaf\xff"), "\\xc0\\xaf\\xff"); // overlong, invalid
    assert_made(text_printable("\xe2\x80"), "\\xe2\\x80");          // cut short
}

TEST(shell_words_stand_for_themselves)
{
    assert_made(text_shell_word("out/app.fdata"), "out/app.fdata");
    assert_made(text_shell_word(""), "''");
    assert_made(text_shell_word("a b;$(c)'"), "'a b;$(c)'\\'''");
    assert_made(text_shell_word("a\n'\\"), "$'a\\x0a\\x27\\x5c'");
}

TEST(file_names_are_one_short_printable_part)
{
    assert_made(text_file_name("/a/../b c\n"), "b c_");
    assert_made(text_file_name("/a/"), "_");
    char path[400] = {0};
    memset(path, 'x', sizeof path - 1);
    AUTO_FREE char *name = text_file_name(path);
    assert_int_equal(strlen(name), 160);
}

TEST(cursor_stops_at_the_end_and_stays_failed)
{
    struct cursor in = cursor_over("\xe5\x8e\x26\x7f\x01", 5);
    assert_int_equal(cursor_uleb(&in), 624485);
    assert_int_equal(cursor_leb128(&in, true), -1);
    assert_null(cursor_take(&in, UINT64_MAX / 2 + 1, 2));
    assert_int_equal(cursor_u8(&in), 0);
    assert_true(in.failed);
    in = cursor_over("abc", 3);
    assert_string_equal(cursor_string(&in), "");
    assert_true(in.failed);
}

TEST(map_agrees_with_an_array)
{
    AUTO(u64_map_clear) struct u64_map map = {0};
    uint64_t model[300] = {0}, seed = 1;
    for (int step = 0; step < 100000; step++) {
        uint64_t key = random_below(&seed, COUNT_OF(model));
        const struct u64_slot *slot = u64_map_find(&map, key);
        assert_int_equal(slot ? slot->count : 0, model[key]);
        if (random_below(&seed, 2)) {
            u64_map_insert(&map, key)->count++;
            model[key]++;
        } else {
            u64_map_remove(&map, key);
            model[key] = 0;
        }
    }
}

TEST(digits_agree_with_strtoull)
{
    uint64_t seed = 6;
    for (int step = 0; step < 100000; step++) {
        char text[32] = {0}, *ours = text, *theirs;
        int base = step % 2 ? 10 : 16;
        size_t length = random_below(&seed, 24), zeros = random_below(&seed, 8);
        for (size_t i = 0; i < length; i++)
            text[i] = "0123456789abcdeF"[i < zeros ? 0 : random_below(&seed, (uint64_t)base)];
        text[length] = base == 10 ? 'a' : '/';
        errno = 0;
        uint64_t expected = strtoull(text, &theirs, base), value = 0;
        bool fits = length && !errno;
        require(scan_digits(&ours, base, &value) == fits);
        require(fits ? value == expected && ours == theirs : ours == text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_keeps_utf8_and_escapes_the_rest),
        cmocka_unit_test(shell_words_stand_for_themselves),
        cmocka_unit_test(file_names_are_one_short_printable_part),
        cmocka_unit_test(cursor_stops_at_the_end_and_stays_failed),
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(digits_agree_with_strtoull),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
