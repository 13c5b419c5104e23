#include "collector/lookahead/history.h"
#include "tests/support/check.h"

static const struct task_id THREAD = {100, 101}, SIBLING = {100, 102};

static bool shuns_after(int timers, int one_blocked_in)
{
    struct history_table table = {0};
    for (int i = 0; i < timers; i++) {
        struct history history = history_get(&table, THREAD);
        history_note_timer(&history, i % one_blocked_in == 0);
        history_put(&table, THREAD, history);
    }
    return history_get(&table, SIBLING).process.shuns_timers;
}

TEST(timers_are_given_up_only_where_their_signal_is_often_blocked)
{
    assert_false(shuns_after(10000, 50));
    assert_true(shuns_after(20, 5));
}

TEST(a_worker_does_not_undo_what_another_has_found)
{
    struct history_table table = {0};
    struct history one = history_get(&table, THREAD), other = history_get(&table, SIBLING);
    one.process.shuns_timers = true;
    other.process.filters_read = 1;
    history_put(&table, THREAD, one);
    history_put(&table, SIBLING, other);
    struct process_history kept = history_get(&table, THREAD).process;
    assert_true(kept.shuns_timers && kept.filters_read == 1);
}

TEST(a_process_inherits_nothing_from_another_in_its_slot)
{
    struct history_table table = {0};
    struct history history = history_get(&table, THREAD);
    history.process.filters_read = 1;
    history.process.filters_allow_restart = true;
    history_put(&table, THREAD, history);
    pid_t other = THREAD.process + HISTORY_SLOTS;
    assert_false(history_get(&table, (struct task_id){other, other}).process.filters_allow_restart);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_are_given_up_only_where_their_signal_is_often_blocked),
        cmocka_unit_test(a_worker_does_not_undo_what_another_has_found),
        cmocka_unit_test(a_process_inherits_nothing_from_another_in_its_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
