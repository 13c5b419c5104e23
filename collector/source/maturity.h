// How far a profile has come, which sets the pace of a dense start.
#pragma once

enum maturity {
    MATURITY_THIN,   // code is still missing; deep stacks find it soonest
    MATURITY_ENOUGH, // weights are still rough; more samples refine them soonest
    MATURITY_CONVERGED,
};
