#include "collector/lookahead/sandbox/confine.h"
#include "tests/support/check.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// The status of a confined child that makes one system call on descriptor 1.
static int after_call(long number)
{
    pid_t child = fork();
    if (!child) {
        if (!confine_self(STDERR_FILENO))
            _exit(2);
        syscall(SYS_exit_group, syscall(number, STDOUT_FILENO, "", 0, 0) < 0 ? 0 : 3);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    return status;
}

TEST(other_descriptors_are_closed)
{
    assert_int_equal(after_call(SYS_write), 0);
}

TEST(other_calls_end_the_process)
{
    static const long numbers[] = {SYS_openat, SYS_mprotect, SYS_pwrite64, SYS_execve, SYS_getpid};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_int_equal(WTERMSIG(after_call(numbers[i])), SIGSYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_descriptors_are_closed),
        cmocka_unit_test(other_calls_end_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
