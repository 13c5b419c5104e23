// Judges a recording while it runs, for the dense start and for --until-enough.
#pragma once

#include "aggregator/export/publish.h"

// The largest convergence_shortfall() among the binaries that matter: those that were named, or
// else the hottest and each other that is the user's. It is infinite while that cannot be told.
// `worth` is that of the counts in `live`. With `with_stored`, what --append would add counts too,
// and no snapshot may be under way.
double sufficiency_shortfall(const struct publish_options *options, const struct profile *live,
                             struct worth worth, bool with_stored);
