// family MODE [ARG...]: ways in which one program becomes several.
#include "spin.h"

#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(in_worker)
SPINNER(in_thread)

static int wait_for_all(void)
{
    int status, failed = 0;
    while (wait(&status) > 0)
        failed |= status != 0;
    return failed;
}

static int fork_workers(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            in_worker(80);
            _exit(0);
        }
    }
    return wait_for_all();
}

static void *run_thread(void *command)
{
    in_thread(150);
    if (command)
        execv(*(char **)command, (char **)command);
    return NULL;
}

// Runs two programs in turn under one pid. Needs CAP_SYS_ADMIN in the pid namespace.
static int reuse_pid(char **programs)
{
    pid_t pid = 0;
    for (int i = 0; i < 2; i++) {
        pid_t wanted = pid;
        struct clone_args arguments = {
            .exit_signal = SIGCHLD, .set_tid = i ? (uintptr_t)&wanted : 0, .set_tid_size = i};
        pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
        if (pid == 0)
            _exit(execl(programs[i], programs[i], NULL));
        if (pid < 0 || wait_for_all())
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "workers") == 0)
        return fork_workers();
    if (strcmp(mode, "reuse-pid") == 0)
        return reuse_pid(argv + 2);
    if (strcmp(mode, "fork-exec") == 0) {
        if (fork() == 0) {
            in_worker(150);
            _exit(execv(argv[2], argv + 2));
        }
        return wait_for_all();
    }
    // The leader leaves first; with a command, the other thread then execs it.
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, argc > 2 ? (void *)(argv + 2) : NULL);
    pthread_exit(NULL);
}
