// What the torture programs share. Each runs the case that its first argument names, for about as
// many milliseconds as its second says, checks itself, and prints "ok".
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, strerror(errno));          \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

// Neither inlined nor merged with its like.
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static long deadline;

static inline long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline bool time_left(void)
{
    return now_ms() < deadline;
}

__attribute__((always_inline)) static inline void work(long steps)
{
    for (volatile long i = 0; i < steps; i++) {
    }
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void expect_exit(pid_t child, int code)
{
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}

struct torture {
    const char *name;
    void (*run)(void);
};

// `cases` ends with a zeroed entry.
static inline int run_named(const struct torture *cases, int argc, char **argv)
{
    CHECK(argc == 3);
    deadline = now_ms() + strtol(argv[2], NULL, 10);
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    CHECK(cases->name);
    cases->run();
    puts("ok");
    return 0;
}
