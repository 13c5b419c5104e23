#include "base/u64_map.h"

#include "base/memory.h"

static struct u64_slot *probe(const struct u64_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = hash_u64(key) & mask;
    while (map->slots[index].used && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

struct u64_slot *u64_map_find(const struct u64_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct u64_slot *slot = probe(map, key);
    return slot->used ? slot : NULL;
}

static void grow(struct u64_map *map)
{
    struct u64_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    u64_map_each (slot, &old)
        *probe(map, slot->key) = *slot;
    free(old.slots);
}

struct u64_slot *u64_map_insert(struct u64_map *map, uint64_t key)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct u64_slot *slot = probe(map, key);
    if (!slot->used) {
        *slot = (struct u64_slot){.key = key, .used = true};
        map->count++;
    }
    return slot;
}

void u64_map_remove(struct u64_map *map, uint64_t key)
{
    struct u64_slot *removed = u64_map_find(map, key);
    if (!removed)
        return;
    removed->used = false;
    map->count--;
    // Later slots of the same run may have probed past the new hole, so reinsert them.
    size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(removed - map->slots + 1) & mask; map->slots[i].used;
         i = (i + 1) & mask) {
        struct u64_slot moved = map->slots[i];
        map->slots[i].used = false;
        *probe(map, moved.key) = moved;
    }
}

void u64_map_clear(struct u64_map *map)
{
    free(map->slots);
    *map = (struct u64_map){0};
}

uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text; text++)
        hash = hash_u64(hash + (unsigned char)*text);
    return hash;
}
