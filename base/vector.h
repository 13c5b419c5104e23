// A growable array of any type. All zeros is an empty vector; pushing may move the items.
#pragma once

#include "base/memory.h"

#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define vector_reserve(vector, wanted)                                                             \
    do {                                                                                           \
        if ((wanted) > (vector)->capacity) {                                                       \
            (vector)->capacity = 2 * (wanted);                                                     \
            (vector)->items = (typeof((vector)->items))xreallocarray(                              \
                (void *)(vector)->items, (vector)->capacity, sizeof *(vector)->items);             \
        }                                                                                          \
    } while (0)

#define vector_push(vector, ...)                                                                   \
    do {                                                                                           \
        typeof(*(vector)->items) pushed = (__VA_ARGS__);                                           \
        vector_reserve(vector, (vector)->count + 1);                                               \
        (vector)->items[(vector)->count++] = pushed;                                               \
    } while (0)

#define vector_insert(vector, index, ...)                                                          \
    do {                                                                                           \
        typeof(*(vector)->items) inserted = (__VA_ARGS__);                                         \
        vector_reserve(vector, (vector)->count + 1);                                               \
        memmove((void *)&(vector)->items[(index) + 1], (void *)&(vector)->items[index],            \
                ((vector)->count++ - (index)) * sizeof *(vector)->items);                          \
        (vector)->items[index] = inserted;                                                         \
    } while (0)

#define vector_remove(vector, index)                                                               \
    memmove((void *)&(vector)->items[index], (void *)&(vector)->items[(index) + 1],                \
            (--(vector)->count - (index)) * sizeof *(vector)->items)

// `item` points at each element in turn.
#define vector_each(item, vector)                                                                  \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count;     \
         item++)

#define vector_sort(vector, compare)                                                               \
    do {                                                                                           \
        if ((vector)->count > 1)                                                                   \
            qsort((void *)(vector)->items, (vector)->count, sizeof *(vector)->items, compare);     \
    } while (0)

// In a vector sorted by `field`: the index of the first item whose field is above `key`.
#define vector_upper_bound(vector, field, key)                                                     \
    ({                                                                                             \
        size_t low = 0, high = (vector)->count;                                                    \
        while (low < high) {                                                                       \
            size_t middle = low + (high - low) / 2;                                                \
            if ((vector)->items[middle].field <= (key))                                            \
                low = middle + 1;                                                                  \
            else                                                                                   \
                high = middle;                                                                     \
        }                                                                                          \
        low;                                                                                       \
    })

// In such a vector: the last item whose field is at most `key`, or NULL.
#define vector_floor(vector, field, key)                                                           \
    ({                                                                                             \
        size_t above = vector_upper_bound(vector, field, key);                                     \
        above ? &(vector)->items[above - 1] : NULL;                                                \
    })

#define vector_free(vector)                                                                        \
    do {                                                                                           \
        free((void *)(vector)->items);                                                             \
        (vector)->items = NULL;                                                                    \
        (vector)->count = (vector)->capacity = 0;                                                  \
    } while (0)

// Frees a local vector at the end of its scope. This works because `items` is the first member.
#define AUTO_VECTOR AUTO_FREE

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Owns its strings.
typedef VECTOR(char *) string_list;

static inline void string_list_free(string_list *list)
{
    vector_each (text, list)
        free(*text);
    vector_free(list);
}

// Adds a copy to a list that is kept sorted and free of repeats.
static inline void string_set_add(string_list *set, const char *text)
{
    size_t index = 0;
    while (index < set->count && strcmp(set->items[index], text) < 0)
        index++;
    if (index == set->count || strcmp(set->items[index], text) != 0)
        vector_insert(set, index, xstrdup(text));
}
