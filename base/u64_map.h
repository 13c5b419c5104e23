// A hash map from a 64-bit key to a count or a pointer. All zeros is an empty map.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct u64_slot {
    uint64_t key;
    union {
        uint64_t count;
        void *pointer;
    };
    bool used;
};

struct u64_map {
    struct u64_slot *slots;
    size_t capacity, count;
};

// A slot stays valid until the next insertion or removal.
struct u64_slot *u64_map_find(const struct u64_map *map, uint64_t key);
// Finds the key's slot, or makes one whose value is zero.
struct u64_slot *u64_map_insert(struct u64_map *map, uint64_t key);
void u64_map_remove(struct u64_map *map, uint64_t key);
// Leaves the map empty and usable.
void u64_map_clear(struct u64_map *map);

static inline void *u64_map_pointer(const struct u64_map *map, uint64_t key)
{
    const struct u64_slot *slot = u64_map_find(map, key);
    return slot ? slot->pointer : NULL;
}

#define u64_map_each(slot, map)                                                                    \
    for (struct u64_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity;      \
         slot++)                                                                                   \
        if (slot->used)

static inline uint64_t hash_u64(uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)value * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_text(const char *text);
