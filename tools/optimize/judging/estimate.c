#include "tools/optimize/judging/estimate.h"

#include <math.h>

enum {
    FEWEST_TO_TRIM = 10,
    FEWEST_TO_BE_TIGHT = 6,
};

// Student's t that leaves 0.5% in each tail.
static double t_quantile(size_t freedom)
{
    static const double FIRST[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250};
    if (freedom <= COUNT_OF(FIRST))
        return FIRST[freedom - 1];
    // The Cornish-Fisher expansion around the normal distribution's.
    double n = (double)freedom;
    return 2.576 + 4.917 / n + 8.835 / (n * n) + 12.14 / (n * n * n);
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static double percent_of(double log_ratio)
{
    return 100 * expm1(log_ratio);
}

struct gain gain_estimate(const ratio_list *ratios)
{
    size_t count = ratios->count, trimmed = count >= FEWEST_TO_TRIM ? count / 5 : 0;
    size_t kept = count - 2 * trimmed;
    AUTO_FREE double *logs = xcalloc(count, sizeof *logs);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(ratios->items[i]);
    qsort(logs, count, sizeof *logs, by_value);

    double mean = 0, winsorised_mean = 0, squares = 0;
    for (size_t i = trimmed; i < trimmed + kept; i++)
        mean += logs[i] / (double)kept;
    for (size_t i = 0; i < count; i++) {
        logs[i] = fmin(fmax(logs[i], logs[trimmed]), logs[trimmed + kept - 1]);
        winsorised_mean += logs[i] / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        squares += pow(logs[i] - winsorised_mean, 2);
    double margin = t_quantile(kept - 1) * sqrt(squares / (double)(kept * (kept - 1)));
    return (struct gain){percent_of(mean), percent_of(mean - margin), percent_of(mean + margin)};
}

static double reversed(double percent)
{
    return percent_of(-log1p(percent / 100));
}

struct gain gain_reversed(struct gain gain)
{
    return (struct gain){reversed(gain.estimate), reversed(gain.high), reversed(gain.low)};
}

bool gain_is_tight(const ratio_list *ratios)
{
    if (ratios->count < FEWEST_TO_BE_TIGHT)
        return false;
    struct gain gain = gain_estimate(ratios);
    return (gain.high - gain.low) / 2 <= fmax(0.5, fabs(gain.estimate) / 10);
}
