#include "collector/lookahead/pacer.h"

#include "base/random.h"

#include <math.h>

#define DENSE_OVERHEAD 0.33
#define DENSE_ALLOWANCE_NS 6e9
// Stops vary with what they meet, so the usual one must be well within the deadline.
#define USUAL_STOP_SHARE 0.27
#define SIZE_STEP 1.06
#define LEAST_YIELD 0.2

enum {
    USUAL_EFFORT = 256000, // some 10,000 branches; docs/figures.md has the reasons
    SHARPENING_EFFORT = USUAL_EFFORT / 4,
    // Most of a stop's time is then its fixed cost, so only the deadline shrinks a window further.
    WORTHWHILE_EFFORT = USUAL_EFFORT / 16,
    LEAST_EFFORT = USUAL_EFFORT / 64,
    FIRST_EFFORT_PER_US = 120, // of the usual stop
    DEEPEST = 32768,
    FIRST_GUESS_NS = 1000 * 1000,
    FIRST_DENSE_INTERVAL_NS = 500 * 1000,
    FIRST_GUESS_WEIGHT = 1,
    MEMORY = 32,       // windows over which the cost is averaged
    YIELD_MEMORY = 16, // attempts
    REPAYMENT = 12,    // attempts over which a debt is paid off
    SMALLEST = 64,     // the first windows shrink by up to this
};

static double usual_stop_ns(const struct pacer *pacer)
{
    return USUAL_STOP_SHARE * (double)pacer->settings.max_stop_ns;
}

static bool is_dense(const struct pacer *pacer)
{
    return pacer->allowance > 0 && pacer->maturity != MATURITY_CONVERGED;
}

static void set_effort(struct pacer *pacer, double effort)
{
    bool sharpens = is_dense(pacer) && pacer->maturity == MATURITY_ENOUGH;
    pacer->effort = fmin(fmax(effort, LEAST_EFFORT), sharpens ? SHARPENING_EFFORT : USUAL_EFFORT);
}

static double overhead_now(const struct pacer *pacer)
{
    return is_dense(pacer) ? DENSE_OVERHEAD : pacer->settings.overhead;
}

void pacer_init(struct pacer *pacer, struct pace_settings settings, uint64_t seed)
{
    *pacer =
        (struct pacer){settings, seed, settings.starts_dense ? DENSE_ALLOWANCE_NS : 0, .yield = 1};
    pacer->mean_cost = fmin(FIRST_GUESS_NS, 2 * usual_stop_ns(pacer));
    set_effort(pacer, usual_stop_ns(pacer) / 1000 * FIRST_EFFORT_PER_US);
}

struct pace pacer_next(struct pacer *pacer)
{
    double cost = pacer->mean_cost * fmax(pacer->yield, LEAST_YIELD);
    double interval = fmin(fmax(cost + pacer->debt / REPAYMENT, cost / 2), pacer->mean_cost * 8) /
                      overhead_now(pacer);
    // The first windows come sooner, so that a short run yields something, and are shallower by as
    // much, so that they cost little more than the budget.
    double size = is_dense(pacer) ? 1 : fmin(fmax(pacer->age / interval, 1.0 / SMALLEST), 1);
    interval *= size;
    // A few milliseconds of overhead go unnoticed, and a short run may offer no more.
    if (is_dense(pacer))
        interval = fmin(interval, FIRST_DENSE_INTERVAL_NS + pacer->age / 4);
    // A run that is over within one interval must be seen at its start as often as at its end.
    double jitter = random_fraction(&pacer->seed) + (pacer->age > 0 ? 0.5 : 0);
    pacer->age += interval;
    struct window_limits limits = {.depth = pacer->settings.depth};
    if (!limits.depth)
        limits = (struct window_limits){
            DEEPEST, .effort = (uint64_t)ceil(fmax(pacer->effort * size, LEAST_EFFORT))};
    return (struct pace){(uint64_t)interval, (uint64_t)(interval * jitter), limits, size == 1};
}

// The size is fixed before a window starts. A window that ran until its deadline would mostly end
// where emulation is slow, as at system calls, and the code after those would be undersampled.
static void resize(struct pacer *pacer, struct attempt attempt)
{
    bool is_long = (double)attempt.stopped_ns > usual_stop_ns(pacer);
    double step = SIZE_STEP;
    if (attempt.met_deadline)
        step = pow(SIZE_STEP, -6);
    else if (is_long)
        step = pacer->effort > WORTHWHILE_EFFORT ? 1 / SIZE_STEP : pow(SIZE_STEP, 0.25);
    set_effort(pacer, pacer->effort * step);
}

void pacer_charge(struct pacer *pacer, const struct pace *pace, struct attempt attempt)
{
    double cost = (double)attempt.cost_ns;
    // Credit does not pile up, or a slow phase would be followed by a burst.
    pacer->debt = fmax(pacer->debt + cost - overhead_now(pacer) * (double)attempt.running_ns,
                       -pacer->mean_cost * REPAYMENT / 2);
    pacer->allowance -= is_dense(pacer) ? cost : 0;
    // Attempts that give nothing are cheap, and a server that is mostly in the kernel has many.
    pacer->yield += (attempt.gave_window - pacer->yield) / YIELD_MEMORY;
    if (!pace->full_size || !attempt.gave_window)
        return;
    resize(pacer, attempt);
    double weight = fmin((double)++pacer->windows + FIRST_GUESS_WEIGHT, MEMORY);
    // A rare long stop is paid for as debt, and says little about the next.
    pacer->mean_cost += (fmin(cost, 4 * pacer->mean_cost) - pacer->mean_cost) / weight;
}

uint64_t pacer_time_to_afford(const struct pacer *pacer, uint64_t cost_ns)
{
    return (uint64_t)(fmax(pacer->debt + (double)cost_ns, 0) / overhead_now(pacer));
}
