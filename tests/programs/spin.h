#pragma once

#include <time.h>

static inline long thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Defines a function that keeps the CPU busy in its own code for that many milliseconds.
#define SPINNER(name)                                                                              \
    __attribute__((noinline)) void name(long milliseconds)                                         \
    {                                                                                              \
        volatile unsigned long sum = 0;                                                            \
        for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;) {      \
            for (unsigned long i = 0; i < 200000; i++)                                             \
                sum += i;                                                                          \
        }                                                                                          \
    }
