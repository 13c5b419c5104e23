#include "aggregator/resolve/compilers/records.h"

#include <sys/param.h>

const char *source_profile_name(struct source_profile *profile, const char *text, size_t length)
{
    AUTO_FREE char *copy = xstrndup(text, length);
    for (uint64_t key = hash_text(copy);; key++) {
        struct u64_slot *slot = u64_map_insert(&profile->names, key);
        if (!slot->pointer)
            return slot->pointer = TAKE(copy);
        if (strcmp(slot->pointer, copy) == 0)
            return slot->pointer;
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

name_list source_profile_sorted_names(const struct source_profile *profile)
{
    name_list names = {0};
    u64_map_each (slot, &profile->names)
        vector_push(&names, (const char *)slot->pointer);
    vector_sort(&names, compare_names);
    return names;
}

static int compare_with(const struct record *record, source_key site, const char *name)
{
    if (record->site != site)
        return COMPARE(record->site, site);
    return record->name == name ? 0 : strcmp(record->name, name);
}

// NULL if there is none. `*index` is where it is, or else would be.
static struct record *find_callee(const struct record *caller, source_key site, const char *name,
                                  size_t *index)
{
    size_t low = 0, high = caller->callees.count;
    while (low < high) {
        *index = low + (high - low) / 2;
        int order = compare_with(caller->callees.items[*index], site, name);
        if (!order)
            return caller->callees.items[*index];
        if (order < 0)
            low = *index + 1;
        else
            high = *index;
    }
    *index = low;
    return NULL;
}

struct record *source_profile_callee(struct source_profile *profile, struct record *caller,
                                     source_key site, const char *name)
{
    size_t index;
    struct record *record = find_callee(caller, site, name, &index);
    if (record)
        return record;
    record = xcalloc(1, sizeof *record);
    *record = (struct record){caller, site, .name = name};
    vector_insert(&caller->callees, index, record);
    vector_push(&profile->records, record);
    return record;
}

struct record *record_adopt_callee(struct record *caller, struct record *callee)
{
    size_t index;
    struct record *namesake = find_callee(caller, callee->site, callee->name, &index);
    if (namesake)
        return namesake;
    callee->caller = caller;
    vector_insert(&caller->callees, index, callee);
    return callee;
}

void record_detach(struct record *record)
{
    size_t index;
    if (find_callee(record->caller, record->site, record->name, &index))
        vector_remove(&record->caller->callees, index);
}

struct source_line *record_line(struct record *record, source_key key)
{
    size_t after = vector_upper_bound(&record->lines, key, key);
    if (after && record->lines.items[after - 1].key == key)
        return &record->lines.items[after - 1];
    vector_insert(&record->lines, after, (struct source_line){.key = key});
    return &record->lines.items[after];
}

void source_line_add_target(struct source_line *line, const char *name, uint64_t count)
{
    vector_each (target, &line->targets) {
        if (target->name == name) {
            target->count += count;
            return;
        }
    }
    vector_push(&line->targets, (struct call_target){name, count});
}

void source_line_add_targets(struct source_line *line, const struct source_line *from)
{
    vector_each (target, &from->targets)
        source_line_add_target(line, target->name, target->count);
}

void record_clear_lines(struct record *record)
{
    vector_each (line, &record->lines)
        vector_free(&line->targets);
    vector_free(&record->lines);
}

void record_add(struct record *record, const struct record *from)
{
    record->total += from->total;
    record->head += from->head;
    record->checksum = record->checksum ?: from->checksum;
    record->is_written = true;
    vector_each (line, &from->lines) {
        struct source_line *sum = record_line(record, line->key);
        sum->count += line->count;
        source_line_add_targets(sum, line);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth of scopes is limited
void source_profile_add_with_inlined(struct source_profile *profile, struct record *sum,
                                     const struct record *from)
{
    record_add(sum, from);
    for (size_t i = 0; !profile->has_contexts && i < from->callees.count; i++) {
        const struct record *callee = from->callees.items[i];
        struct record *copy = source_profile_callee(profile, sum, callee->site, callee->name);
        copy->was_inlined |= callee->was_inlined;
        copy->should_be_inlined |= callee->should_be_inlined;
        copy->is_also_own |= callee->is_also_own;
        source_profile_add_with_inlined(profile, copy, callee);
    }
}

static uint64_t largest_count(const struct source_profile *profile)
{
    uint64_t largest = 0;
    vector_each (record, &profile->records) {
        largest = MAX(largest, (*record)->head);
        vector_each (line, &(*record)->lines) {
            largest = MAX(largest, line->count);
            vector_each (target, &line->targets)
                largest = MAX(largest, target->count);
        }
    }
    return largest;
}

// Rounds up, because a count of 0 says that the code never ran.
static void divide(uint64_t *count, uint64_t divisor)
{
    *count = *count / divisor + (*count % divisor != 0);
}

void source_profile_limit(struct source_profile *profile, uint64_t most)
{
    uint64_t divisor = 1;
    for (uint64_t largest = largest_count(profile); largest > most; divide(&largest, 2))
        divisor *= 2;
    if (divisor == 1)
        return;
    profile->observed_share *= (double)divisor;
    vector_each (record, &profile->records) {
        divide(&(*record)->total, divisor);
        divide(&(*record)->head, divisor);
        vector_each (line, &(*record)->lines) {
            divide(&line->count, divisor);
            vector_each (target, &line->targets)
                divide(&target->count, divisor);
        }
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct record *a = *(struct record *const *)left, *b = *(struct record *const *)right;
    int order = COMPARE(b->total, a->total);
    for (; !order && a->caller && b->caller; a = a->caller, b = b->caller)
        order = strcmp(a->name, b->name) ?: COMPARE(a->site, b->site);
    return order ?: COMPARE(a->caller != NULL, b->caller != NULL);
}

static bool is_outermost(const struct source_profile *profile, const struct record *record)
{
    return profile->has_contexts || record->caller == &profile->root;
}

record_list source_profile_outermost(const struct source_profile *profile)
{
    record_list list = {0};
    vector_each (record, &profile->records) {
        if ((*record)->is_written && is_outermost(profile, *record))
            vector_push(&list, *record);
    }
    vector_sort(&list, largest_first);
    return list;
}

struct weight {
    double counts, lines;
};

static int densest_first(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    return COMPARE(b->counts / b->lines, a->counts / a->lines) ?: COMPARE(a->counts, b->counts);
}

double source_profile_density(const struct source_profile *profile)
{
    AUTO(u64_map_clear) struct u64_map numbers = {0};
    AUTO_VECTOR VECTOR(struct weight) functions = {0};
    double total = 0, sum = 0;
    vector_each (record, &profile->records) {
        const struct record *outer = *record;
        while (!is_outermost(profile, outer))
            outer = outer->caller;
        if (!outer->is_written || !(*record)->lines.count)
            continue;
        uint64_t *number = &u64_map_insert(&numbers, (uintptr_t)outer)->count;
        if (!*number || !functions.count) {
            vector_push(&functions, (struct weight){0});
            *number = functions.count;
        }
        vector_each (line, &(*record)->lines) {
            functions.items[*number - 1].counts += (double)line->count;
            functions.items[*number - 1].lines++;
            total += (double)line->count;
        }
    }
    vector_sort(&functions, densest_first);
    vector_each (function, &functions) {
        if ((sum += function->counts) >= 0.99 * total)
            return profile->observed_share * function->counts / function->lines;
    }
    return 0;
}

void source_profile_clear(struct source_profile *profile)
{
    vector_each (slot, &profile->records) {
        record_clear_lines(*slot);
        vector_free(&(*slot)->callees);
        free(*slot);
    }
    vector_free(&profile->records);
    vector_free(&profile->root.callees);
    u64_map_each (slot, &profile->names)
        free(slot->pointer);
    u64_map_clear(&profile->names);
    string_list_free(&profile->idle_functions);
    string_list_free(&profile->notes);
    *profile = (struct source_profile){0};
}
