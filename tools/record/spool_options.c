#include "tools/record/spool_options.h"

#include "base/labels.h"
#include "tools/common/arguments.h"

#include <math.h>

#define DEFAULT_LIMIT ((size_t)256 << 20)
#define LONGEST_PERIOD_NS 86400e9

static struct error *parse_duty(struct spool_options *options)
{
    const char *slash = strchr(options->duty, '/');
    AUTO_FREE char *first = xstrndup(options->duty, strcspn(options->duty, "/"));
    double burst = value_with_time_unit(first),
           period = slash ? value_with_time_unit(slash + 1) : 0;
    if (!(burst >= 0.1e9 && period >= burst && period <= LONGEST_PERIOD_NS))
        return error_new("--duty needs two times from 100ms to 24h with their units, such as "
                         "10s/10m, not '%s'",
                         options->duty);
    // Counts are whole numbers, and each stands for its burst's whole period.
    double bursts = round(period / burst);
    if (fabs(period / burst - bursts) > 1e-6)
        return error_new("--duty %s: the period must be a whole multiple of the burst",
                         options->duty);
    options->burst_ns = (uint64_t)burst;
    options->period_ns = options->burst_ns * (uint64_t)bursts;
    return NULL;
}

struct error *spool_options_settle(struct spool_options *options)
{
    const struct {
        const char *name;
        bool is_given;
    } need_spool[] = {
        {"--spool-limit", options->limit}, {"--metrics", options->metrics},
        {"--pods", options->pods},         {"--label", options->labels.count},
        {"--duty", options->duty},         {"--pod-label", options->selector.pod_labels.count},
    };
    for (size_t i = 0; !options->directory && i < COUNT_OF(need_spool); i++) {
        if (need_spool[i].is_given)
            return error_new("%s needs --spool", need_spool[i].name);
    }
    if (options->selector.pod_labels.count && !options->pods)
        return error_new("--pod-label needs --pods, the file that says which pods have it");
    vector_each (pattern, &options->selector.patterns) {
        if (!**pattern)
            return error_new("--cgroup needs a name or a pattern, and this one is empty");
    }
    TRY(labels_check("--label", &options->labels));
    TRY(labels_check("--pod-label", &options->selector.pod_labels));
    options->limit = options->limit ?: DEFAULT_LIMIT;
    return options->duty ? parse_duty(options) : NULL;
}

void spool_options_deinit(struct spool_options *options)
{
    string_list_free(&options->labels);
    string_list_free(&options->selector.patterns);
    string_list_free(&options->selector.pod_labels);
}
