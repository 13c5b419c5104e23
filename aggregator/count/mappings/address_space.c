#include "aggregator/count/mappings/address_space.h"

#include <sys/param.h>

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

static uint64_t end_of(run_addr start, uint64_t size)
{
    return size > UINT64_MAX - start.v ? UINT64_MAX : start.v + size;
}

struct mapping mapping_part(struct mapping mapping, run_addr start, uint64_t size)
{
    uint64_t first = MAX(mapping.start.v, start.v);
    uint64_t end = MIN(end_of(mapping.start, mapping.size), end_of(start, size));
    mapping.offset.v += first - mapping.start.v;
    mapping.start.v = first;
    mapping.size = end > first ? end - first : 0;
    return mapping;
}

void address_space_unmap(address_space *space, run_addr start, uint64_t size)
{
    size_t first = split_at(space, start.v), end = split_at(space, end_of(start, size));
    if (end <= first)
        return;
    memmove(&space->items[first], &space->items[end], (space->count - end) * sizeof *space->items);
    space->count -= end - first;
}

void address_space_map(address_space *space, struct mapping mapping)
{
    mapping.size = end_of(mapping.start, mapping.size) - mapping.start.v;
    if (!mapping.size)
        return;
    address_space_unmap(space, mapping.start, mapping.size);
    size_t place = vector_upper_bound(space, start.v, mapping.start.v);
    vector_insert(space, place, mapping);
}

bool address_space_has_text_in(const address_space *space, const struct mapping *mapping)
{
    size_t i = vector_upper_bound(space, start.v, end_of(mapping->start, mapping->size) - 1);
    while (i-- > 0 && mapping_part(space->items[i], mapping->start, mapping->size).size) {
        if (space->items[i].binary)
            return true;
    }
    return false;
}
