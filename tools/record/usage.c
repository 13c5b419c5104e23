#include "tools/record/usage.h"

#include "aggregator/model/worth.h"
#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <sys/stat.h>

#define USER_TIME_FIELD "user_usec "

enum {
    SHORTEST_TIME_US = 50 * 1000 // the kernel tells user time from the rest only at its ticks
};

uint64_t usage_inode_of(const char *directory)
{
    struct stat status;
    return stat(directory, &status) == 0 ? status.st_ino : 0;
}

void usage_begin(usage_list *usages, const string_list *directories)
{
    usages->count = 0;
    vector_each (directory, directories)
        vector_push(usages, (struct cgroup_usage){.directory = *directory,
                                                  .inode = usage_inode_of(*directory)});
    usage_read(usages);
    usage_reset(usages);
}

void usage_reset(usage_list *usages)
{
    vector_each (usage, usages) {
        usage->before_us = usage->latest_us;
        usage->anywhere = 0;
    }
}

void usage_read(usage_list *usages)
{
    vector_each (usage, usages) {
        AUTO_FREE char *text = file_read_text("%s/cpu.stat", usage->directory);
        const char *field = text ? strstr(text, USER_TIME_FIELD) : NULL;
        if (field && usage_inode_of(usage->directory) == usage->inode)
            usage->latest_us = strtoull(field + strlen(USER_TIME_FIELD), NULL, 10);
    }
}

struct cgroup_usage *usage_find(const usage_list *usages, const char *directory)
{
    vector_each (usage, usages) {
        size_t length = strlen(usage->directory);
        if (text_starts_with(directory, usage->directory) &&
            (directory[length] == '/' || !directory[length]))
            return usage;
    }
    return NULL;
}

double usage_factor(const struct cgroup_usage *usage, uint64_t worth)
{
    if (!usage)
        return 1;
    double executions = fmax(usage->in_files, usage->anywhere) * (double)worth;
    if (executions <= 0 || usage->latest_us < usage->before_us + SHORTEST_TIME_US)
        return 1;
    return worth_executions_in(1000 * (double)(usage->latest_us - usage->before_us)) / executions;
}
