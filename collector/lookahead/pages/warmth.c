#include "collector/lookahead/pages/warmth.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
    // Each line has a page of its own, and they are visited in an order that no prefetcher follows.
    RING_LINES = 64,
    RING_STRIDE = (4096 + 64) / sizeof(void *),
    WARM_STEPS = 4096,
    ROUNDS = 5,
    // What the model charges for a turn of chase() that hits the cache.
    EFFORT_PER_STEP = 3 * EFFORT_PER_INSTRUCTION + EFFORT_PER_BRANCH,
    MOST_EFFORT_PER_COLD_PAGE = 3 * EFFORT_PER_COLD_PAGE,
};

// The ring is too small to miss the TLB, which adds this much to a chase through 256 MB.
#define PAGE_WALK_FACTOR 1.2

static void evict(void *const *line)
{
#ifdef __x86_64__
    __asm__ volatile("clflush (%0); mfence" : : "r"(line) : "memory");
#else
    __asm__ volatile("dc civac, %0; dsb ish" : : "r"(line) : "memory");
#endif
}

// Nanoseconds a step.
static double chase(void *start, unsigned steps)
{
    uint64_t began = monotonic_ns();
    for (unsigned left = steps; left; left--)
        start = *(void *volatile *)start;
    return (double)(monotonic_ns() - began) / steps;
}

void warmth_init(struct warmth *warmth)
{
    static void *ring[RING_LINES][RING_STRIDE];
    for (size_t i = 0; i < RING_LINES; i++)
        ring[i][0] = (void *)ring[(i * 21 + 13) % RING_LINES];
    // An interruption only ever adds time, so the least is the truest.
    double cold = NS_PER_SECOND, warm = NS_PER_SECOND;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < RING_LINES; i++)
            evict(ring[i]);
        double missing = chase((void *)ring, RING_LINES), hitting = chase((void *)ring, WARM_STEPS);
        cold = MIN(cold, missing);
        warm = MIN(warm, hitting);
    }
    // Page walks can cost far more than we allow for, so a low figure is not believed.
    double measured = warm > 0 ? cold / warm * EFFORT_PER_STEP * PAGE_WALK_FACTOR : 0;
    warmth->cold_effort =
        (int64_t)MIN(MAX(measured, EFFORT_PER_COLD_PAGE), MOST_EFFORT_PER_COLD_PAGE);
}
