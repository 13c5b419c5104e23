#include "aggregator/model/counters.h"

#include <ctype.h>

#include <stdbool.h>

static size_t position_of(const counter_set *counters, const char *name)
{
    size_t index = 0;
    while (index < counters->count && strcmp(counters->items[index].name, name) < 0)
        index++;
    return index;
}

static bool is_at(const counter_set *counters, size_t index, const char *name)
{
    return index < counters->count && strcmp(counters->items[index].name, name) == 0;
}

void counters_add(counter_set *counters, const char *name, uint64_t amount)
{
    size_t index = position_of(counters, name);
    if (!is_at(counters, index, name))
        vector_insert(counters, index, (struct counter){xstrdup(name), 0});
    counters->items[index].value += amount;
}

uint64_t counters_get(const counter_set *counters, const char *name)
{
    size_t index = position_of(counters, name);
    return is_at(counters, index, name) ? counters->items[index].value : 0;
}

void counters_clear(counter_set *counters)
{
    vector_each (counter, counters)
        free(counter->name);
    vector_free(counters);
}

// A profile allows few characters in a name, and a dot would split it.
char *counters_name_of_hardware(const char *cpu)
{
    char *name = xasprintf(COUNTER_BRANCH_HARDWARE "%.64s", cpu);
    for (char *at = name + strlen(COUNTER_BRANCH_HARDWARE); *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '_');
    return name;
}
