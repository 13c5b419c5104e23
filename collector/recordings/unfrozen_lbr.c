#include "collector/recordings/unfrozen_lbr.h"

#include "aggregator/count/locator.h"

enum {
    STRETCH_BYTES = 256,
    // Less could be chance.
    FEWEST_ENDS = 4,
    LEAST_PART_OF_STACKS = 4, // a quarter
    ENDS_FOR_EACH_SAMPLE = 100,
};

void unfrozen_lbr_observe(struct unfrozen_lbr *evidence, const struct sample_event *sample)
{
    const struct branch *newest = sample->branch_count ? sample->branches : NULL;
    // Only AMD's LbrExtV2 says whether a branch was speculated.
    if (!newest || !(newest->flags & BRANCH_SPECULATION) || !is_kernel(newest->to))
        return;
    uint64_t count = sample_observed(sample);
    evidence->stacks += count;
    u64_map_insert(&evidence->ends, newest->to.v / STRETCH_BYTES)->count += count;
    u64_map_insert(&evidence->samples, sample->ip.v / STRETCH_BYTES)->count += count;
}

static uint64_t samples_in(const struct unfrozen_lbr *evidence, uint64_t stretch)
{
    const struct u64_slot *slot = u64_map_find(&evidence->samples, stretch);
    return slot ? slot->count : 0;
}

bool unfrozen_lbr_is_evident(const struct unfrozen_lbr *evidence)
{
    u64_map_each (ends, &evidence->ends) {
        uint64_t samples = samples_in(evidence, ends->key) + samples_in(evidence, ends->key + 1);
        if (ends->count >= FEWEST_ENDS && ends->count >= evidence->stacks / LEAST_PART_OF_STACKS &&
            samples <= ends->count / ENDS_FOR_EACH_SAMPLE)
            return true;
    }
    return false;
}

void unfrozen_lbr_deinit(struct unfrozen_lbr *evidence)
{
    u64_map_clear(&evidence->ends);
    u64_map_clear(&evidence->samples);
}
