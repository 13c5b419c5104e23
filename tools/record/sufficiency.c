#include "tools/record/sufficiency.h"

#include "aggregator/export/ranking.h"

#include <math.h>

static double shortfall_of(const struct binary_result *result)
{
    return !result || result->convergence.is_blind ? INFINITY
                                                   : convergence_shortfall(result->convergence);
}

static double worst_shortfall(const struct publish_options *options, const struct profile *profile)
{
    AUTO(result_list_free) result_list results = {0};
    ranking_build(profile, &results);
    double worst = results.count ? 0 : INFINITY;
    vector_each (named, &options->named)
        worst = fmax(worst, shortfall_of(result_list_find(&results, *named)));
    vector_each (result, &results) {
        if (!options->named.count &&
            (result == results.items || binary_result_is_the_users(result)))
            worst = fmax(worst, shortfall_of(result));
    }
    return worst;
}

double sufficiency_shortfall(const struct publish_options *options, const struct profile *live,
                             struct worth worth, bool with_stored)
{
    if (!with_stored)
        return worst_shortfall(options, live);
    AUTO(profile_clear) struct profile sum = {0};
    profile_add_copy(&sum, live);
    profile_set_worth(&sum, worth);
    // If the stored counts cannot be read, publishing reports it, and this run is judged alone.
    error_free(publish_add_stored(options, &sum));
    return worst_shortfall(options, &sum);
}
