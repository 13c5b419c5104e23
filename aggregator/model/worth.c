#include "aggregator/model/worth.h"

#include <math.h>

enum {
    USUAL_FREQUENCY = 4000,
    USUAL_DEPTH = 32,
    USUAL_PERIOD_OF_SPE = 16384,
    DEPTH_OF_SPE = 2,
    // On Intel and AMD alike. Intel's mask picks the kind, and without one all are counted.
    CODE_OF_RETIRED_BRANCHES = 0xc4,
};

#define LARGEST_WORTH 1e12

// The time per event in typical code at 3 GHz. Only sums of runs on different events depend on it.
static const double NANOSECONDS[] = {
    [RATE_NANOSECONDS] = 1,   [RATE_CYCLES] = 1.0 / 3,     [RATE_INSTRUCTIONS] = 0.25,
    [RATE_BRANCHES] = 1.5625, [RATE_TAKEN_BRANCHES] = 2.5, [RATE_OPERATIONS] = 0.25,
};

static enum rate_unit unit_of_event(const char *name)
{
    static const struct {
        const char *part;
        enum rate_unit unit;
    } names[] = {
        {"arm_spe", RATE_OPERATIONS},
        {"taken", RATE_TAKEN_BRANCHES},
        {"pc_write", RATE_TAKEN_BRANCHES},
        {"branches", RATE_BRANCHES},
        {"branch-inst", RATE_BRANCHES},
        {"br_retired", RATE_BRANCHES},
        {"cycles", RATE_CYCLES},
        {"clk_unhalted", RATE_CYCLES},
        {"-clock", RATE_NANOSECONDS},
        {"instructions", RATE_INSTRUCTIONS},
        {"inst_retired", RATE_INSTRUCTIONS},
        {"event=0xc4", RATE_TAKEN_BRANCHES},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasestr(name, names[i].part))
            return names[i].unit;
    }
    const char *slash = strchr(name, '/'), *code = slash ? slash + 1 : name;
    if (*code == 'r' && (strtoull(code + 1, NULL, 16) & 0xff) == CODE_OF_RETIRED_BRANCHES)
        return RATE_TAKEN_BRANCHES;
    // An unknown event. Any unit keeps runs with different periods of that event in proportion.
    return RATE_CYCLES;
}

struct rate rate_of_event(const char *name, double period)
{
    return period > 0 ? (struct rate){unit_of_event(name), period} : (struct rate){0};
}

static uint64_t whole(double worth)
{
    return (uint64_t)fmin(fmax(round(worth), 1), LARGEST_WORTH);
}

struct worth worth_at(struct rate rate, size_t depth)
{
    struct rate usual = rate_of_frequency(USUAL_FREQUENCY);
    if (rate.unit == RATE_WEIGHTED)
        return (struct worth){1, whole(usual.period)};
    if (rate.unit == RATE_UNKNOWN && depth && depth <= DEPTH_OF_SPE)
        return (struct worth){USUAL_PERIOD_OF_SPE, whole(usual.period)};
    if (rate.unit == RATE_UNKNOWN)
        rate = usual;
    double time = rate.period * NANOSECONDS[rate.unit];
    double taken = time / NANOSECONDS[RATE_TAKEN_BRANCHES];
    double executions = taken / (double)(depth ?: USUAL_DEPTH);
    return (struct worth){whole(rate.unit == RATE_OPERATIONS ? rate.period : executions),
                          whole(time)};
}

uint64_t worth_as_cycles(struct worth worth, size_t depth)
{
    double taken = (double)worth.executions * (double)depth;
    double time = depth ? taken * NANOSECONDS[RATE_TAKEN_BRANCHES] : (double)worth.nanoseconds;
    return whole(time / NANOSECONDS[RATE_CYCLES]);
}

double worth_executions_in(double nanoseconds)
{
    return nanoseconds / NANOSECONDS[RATE_TAKEN_BRANCHES];
}

uint64_t worth_in_common(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
