#include "aggregator/address_space.h"

// Makes `address` a boundary, and returns the index of the first mapping at or above it.
static size_t split_at(address_space *space, uint64_t address)
{
    size_t after = vector_upper_bound(space, start.v, address);
    if (!after || !mapping_contains(&space->items[after - 1], (run_addr){address}))
        return after;
    struct mapping *lower = &space->items[after - 1];
    uint64_t kept = address - lower->start.v;
    if (!kept)
        return after - 1;
    struct mapping upper = *lower;
    upper.start.v += kept;
    upper.offset.v += kept;
    upper.size -= kept;
    lower->size = kept;
    vector_insert(space, after, upper);
    return after;
}

void address_space_map(address_space *space, struct mapping mapping)
{
    if (mapping.size > UINT64_MAX - mapping.start.v)
        mapping.size = UINT64_MAX - mapping.start.v;
    if (!mapping.size)
        return;
    size_t first = split_at(space, mapping.start.v);
    size_t end = split_at(space, mapping.start.v + mapping.size);
    if (end > first) {
        memmove(&space->items[first], &space->items[end], (space->count - end) * sizeof mapping);
        space->count -= end - first;
    }
    vector_insert(space, first, mapping);
}

void address_space_copy(address_space *to, const address_space *from)
{
    to->count = 0;
    vector_each (mapping, from)
        vector_push(to, *mapping);
}
