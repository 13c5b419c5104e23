// Interrupts the calling thread's blocking calls at intervals. A wait for a ptrace stop can be
// given a time limit in no other way.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct alarm {
    timer_t timer;
    bool is_set; // false if the kernel has no timer to give
};

struct alarm alarm_begin(uint64_t interval_ns);
void alarm_end(const struct alarm *alarm);
