#include "tools/record/usage.h"

#include "aggregator/model/worth.h"
#include "base/file.h"
#include "base/text.h"

#define USER_TIME_FIELD "user_usec "

enum {
    SHORTEST_TIME_US = 50 * 1000 // the kernel tells user time from the rest only at its ticks
};

void usage_begin(usage_list *usages, const string_list *directories)
{
    usages->count = 0;
    vector_each (directory, directories)
        vector_push(usages, (struct cgroup_usage){.directory = *directory});
    usage_read(usages);
    vector_each (usage, usages)
        usage->before_us = usage->latest_us;
}

void usage_read(usage_list *usages)
{
    vector_each (usage, usages) {
        AUTO_FREE char *text = file_read_text("%s/cpu.stat", usage->directory);
        const char *field = text ? strstr(text, USER_TIME_FIELD) : NULL;
        if (field)
            usage->latest_us = strtoull(field + strlen(USER_TIME_FIELD), NULL, 10);
    }
}

// How much of the start of `name` is the end of `directory`, in whole components.
static size_t overlap(const char *directory, const char *name)
{
    for (const char *end = directory; (end = strchr(end, '/')); end++) {
        size_t length = strlen(end);
        if (text_starts_with(name, end) && (name[length] == '/' || !name[length]))
            return length;
    }
    return 0;
}

struct cgroup_usage *usage_find(const usage_list *usages, const char *cgroup)
{
    while (text_starts_with(cgroup, "/../"))
        cgroup += strlen("/..");
    struct cgroup_usage *best = NULL;
    size_t longest = 0;
    vector_each (usage, usages) {
        size_t length = overlap(usage->directory, cgroup);
        best = length > longest ? usage : best;
        longest = length > longest ? length : longest;
    }
    return best;
}

double usage_factor(const struct cgroup_usage *usage)
{
    if (!usage || usage->executions <= 0 || usage->latest_us < usage->before_us + SHORTEST_TIME_US)
        return 1;
    return worth_executions_in(1000 * (double)(usage->latest_us - usage->before_us)) /
           usage->executions;
}
