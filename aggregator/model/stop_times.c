#include "aggregator/model/stop_times.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdbool.h>

#define PREFIX COUNTER_STOP_TIMES "."

enum {
    STEPS = 16, // from one power of two to the next
};

char *stop_times_counter(uint64_t microseconds)
{
    uint64_t step = 1;
    while (microseconds / step >= (uint64_t)2 * STEPS)
        step *= 2;
    // The zeros make the order of the names that of the times.
    return xasprintf(PREFIX "%012" PRIu64, (microseconds + step - 1) / step * step);
}

static bool is_stop_time(const struct counter *counter)
{
    return text_starts_with(counter->name, PREFIX);
}

uint64_t stop_times_quantile(const counter_set *counters, double share)
{
    uint64_t all = 0, so_far = 0;
    vector_each (counter, counters)
        all += is_stop_time(counter) ? counter->value : 0;
    vector_each (counter, counters) {
        if (is_stop_time(counter) && (double)(so_far += counter->value) >= share * (double)all)
            return strtoull(counter->name + strlen(PREFIX), NULL, 10);
    }
    return 0;
}
