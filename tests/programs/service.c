// A program to attach to. It obeys one command a line, and answers each when it is under way.
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FOR_EVER = 200000,
    SHARE_MS = 2,
};

#ifndef HOT
#define HOT in_main
#endif

SPINNER(HOT)
SPINNER(in_thread)
SPINNER(in_child)
SPINNER(in_early)
SPINNER(in_late)

static sem_t spawn, spawned, go, done;

static void start_thread(void *(*function)(void *), long argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, function, (void *)argument) != 0)
        abort();
}

static void *spin_for(void *milliseconds)
{
    in_thread((long)milliseconds ?: FOR_EVER);
    return NULL;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

static void *do_a_share(void *late)
{
    sem_wait(&go);
    (late ? in_late : in_early)(SHARE_MS);
    sem_post(&done);
    return NULL;
}

static void *spawn_late_threads(void *count)
{
    sem_wait(&spawn);
    for (long i = 0; i < (long)count; i++)
        start_thread(do_a_share, 1);
    sem_post(&spawned);
    return NULL;
}

static void start_child(long milliseconds, const char *program)
{
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (*program)
        execl(program, program, "1", NULL);
    in_child(milliseconds ?: FOR_EVER);
    _exit(0);
}

// Threads in two equal halves that each do the same work; the second is born on command.
static void obey_halves(const char *verb, long number)
{
    for (long i = 0; strcmp(verb, "early") == 0 && i < number; i++)
        start_thread(do_a_share, 0);
    if (strcmp(verb, "early") == 0)
        start_thread(spawn_late_threads, number);
    if (strcmp(verb, "late") == 0) {
        sem_post(&spawn);
        sem_wait(&spawned);
    }
    for (long i = 0; strcmp(verb, "work") == 0 && i < 2 * number; i++) {
        sem_post(&go);
        sem_wait(&done);
    }
}

static void obey(const char *verb, long number, const char *text)
{
    if (strcmp(verb, "thread") == 0)
        start_thread(spin_for, number);
    if (strcmp(verb, "child") == 0)
        start_child(number, "");
    if (strcmp(verb, "dumpable") == 0)
        prctl(PR_SET_DUMPABLE, number);
    if (strcmp(verb, "spin") == 0)
        HOT(number);
    for (long i = 0; strcmp(verb, "sleepers") == 0 && i < number; i++)
        start_thread(sleep_for_ever, 0);
    for (long i = 0; strcmp(verb, "run") == 0 && i < number; i++) {
        start_child(1, text);
        wait(NULL);
    }
    obey_halves(verb, number);
}

int main(void)
{
    sem_t *semaphores[] = {&spawn, &spawned, &go, &done};
    for (size_t i = 0; i < 4; i++)
        sem_init(semaphores[i], 0, 0);
    FILE *answers = fdopen(dup(STDOUT_FILENO), "we");
    if (!answers || !freopen("/dev/null", "w", stdout))
        return 1;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char *rest = line, *verb = strsep(&rest, " \n");
        long number = strtol(rest ?: "", &rest, 10);
        rest += strspn(rest, " ");
        obey(verb, number, strsep(&rest, "\n"));
        fputs("ok\n", answers);
        fflush(answers);
        if (strcmp(verb, "leave") == 0)
            pthread_exit(NULL);
    }
    return 0;
}
