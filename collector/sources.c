#include "collector/sources.h"

#include "base/memory.h"
#include "collector/lookahead/source.h"
#include "collector/perf/source.h"

#include <errno.h>
#include <string.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
struct error *lookahead_source_open(const struct source_options *options,
                                    const struct target *target, struct source **source)
{
    (void)options, (void)target, (void)source;
    return error_new("it exists for x86-64 and AArch64 only");
}
#endif

// Best first.
static const struct {
    const char *name, *description;
    struct error *(*open)(const struct source_options *options, const struct target *target,
                          struct source **source);
} KINDS[] = {
    [SOURCE_AUTO] = {"auto", "the best that opens", NULL},
    [SOURCE_HARDWARE] = {"hardware", "hardware branch stacks", perf_source_open_branches},
    [SOURCE_SPE] = {"spe", "branches from Arm SPE", perf_source_open_spe},
    [SOURCE_LOOKAHEAD] = {"lookahead", "branch stacks by look-ahead", lookahead_source_open},
    [SOURCE_IP] = {"ip", "plain samples", perf_source_open_plain},
};

const char *source_kind_name(enum source_kind kind)
{
    return KINDS[kind].name;
}

const char *source_kind_description(enum source_kind kind)
{
    return KINDS[kind].description;
}

struct error *source_kind_parse(const char *name, enum source_kind *kind)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (strcmp(name, KINDS[i].name) == 0) {
            *kind = (enum source_kind)i;
            return NULL;
        }
    }
    struct error *error = error_new("unknown source '%s'; choose from", name);
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        error = error_append(error, "%s %s", i ? "," : "", KINDS[i].name);
    return error;
}

static struct error *open_kind(enum source_kind kind, const struct source_options *options,
                               const struct target *target, struct source **source)
{
    struct error *error = KINDS[kind].open(options, target, source);
    if (!error)
        (*source)->kind = kind;
    if (!error && kind == SOURCE_LOOKAHEAD)
        (*source)->rate.unit = RATE_WEIGHTED;
    return error_prefix(error, "no %s: ", KINDS[kind].description);
}

// Where the hardware's call chains are of no use, look-ahead's are, if it opens.
static void prefer_contexts(const struct source_options *options, const struct target *target,
                            struct source **source)
{
    if (!(*source)->lacks_contexts || options->event || options->kernel)
        return;
    struct source *exact = NULL;
    AUTO_ERROR struct error *error = open_kind(SOURCE_LOOKAHEAD, options, target, &exact);
    if (error)
        return;
    exact->reason = xstrdup("this CPU's call chains come too late to fit its branch stacks");
    source_close(*source);
    *source = exact;
}

static struct error *open_best(const struct source_options *options, const struct target *target,
                               struct source **source)
{
    AUTO_FREE char *refusals = NULL;
    for (size_t kind = SOURCE_AUTO + 1; kind < COUNT_OF(KINDS); kind++) {
        // -e names a core PMU's event. Falling back to a source that ignores it would hide a typo.
        if (options->event && kind != SOURCE_HARDWARE && kind != SOURCE_IP)
            continue;
        AUTO_ERROR struct error *error = open_kind((enum source_kind)kind, options, target, source);
        if (!error) {
            (*source)->reason = refusals ? TAKE(refusals) : xstrdup("the best source there is");
            prefer_contexts(options, target, source);
            return NULL;
        }
        if (kind == SOURCE_SPE && error->code == ENODEV)
            continue;
        AUTO_FREE char *earlier = refusals;
        refusals = earlier ? xasprintf("%s; %s", earlier, error->message) : xstrdup(error->message);
    }
    return error_new("%s", refusals);
}

struct error *source_open(const struct source_options *options, const struct target *target,
                          struct source **source)
{
    if (options->kind == SOURCE_AUTO)
        return open_best(options, target, source);
    struct error *error = open_kind(options->kind, options, target, source);
    if (!error) {
        (*source)->reason = xstrdup("asked for with --source");
        return NULL;
    }
    AUTO(source_cleanup) struct source *other = NULL;
    error_free(open_best(options, target, &other));
    return other ? error_append(error, "; --source %s works here", KINDS[other->kind].name) : error;
}
