// From a run address to a place in a binary. It remembers the last mapping, since most of a stack
// lies in one.
#pragma once

#include "aggregator/count/mappings/address_space.h"
#include "aggregator/model/event.h"

struct place {
    struct binary *binary; // NULL unless `fate` is FATE_USED
    file_off offset;
    enum fate fate;
};

struct locator {
    const address_space *space;
    struct mapping last; // may start zeroed
    bool kernel;
    enum fate unknown; // the fate of an address that no mapping covers
};

static inline bool is_kernel(run_addr address)
{
    return address.v >> 63;
}

static inline struct place locate(struct locator *locator, run_addr address)
{
    if (!mapping_contains(&locator->last, address)) {
        const struct mapping *found = address_space_find(locator->space, address);
        if (!found && is_kernel(address) != locator->kernel)
            return (struct place){.fate = locator->kernel ? FATE_USER : FATE_KERNEL};
        if (!found)
            return (struct place){.fate = locator->unknown};
        locator->last = *found;
    }
    const struct mapping *mapping = &locator->last;
    return (struct place){
        mapping->binary, {address.v - mapping->start.v + mapping->offset.v}, mapping->fate};
}
