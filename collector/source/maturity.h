// How far a profile has come, which sets the pace of a dense start.
#pragma once

enum maturity {
    MATURITY_THIN,   // code is still missing, which many branches find soonest
    MATURITY_ENOUGH, // its weights are still rough, which many samples mend soonest
    MATURITY_CONVERGED,
};
