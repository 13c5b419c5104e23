// cmocka, and what all unit tests share.
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

// Ends the test. cmocka's own failures do so too, but do not tell the static analyser.
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

// Both free the error.
void assert_ok(struct error *error);
void assert_error_says(struct error *error, const char *part);

// A seeded generator, so that property tests repeat.
uint64_t random_next(uint64_t *seed);

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}

// A new path inside a directory that is removed at exit.
PRINTF_LIKE(1) char *scratch_path(const char *format, ...);
// Makes the directories on the way.
void write_text_file(const char *path, const char *text);

// The folder of public recordings and workloads. Without it the program exits as skipped, or as
// failed if P2B_NO_SKIPS is set.
const char *shared_folder(void);
