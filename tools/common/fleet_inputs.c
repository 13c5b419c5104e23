#include "tools/common/fleet_inputs.h"

#include "aggregator/resolve/verdict/convergence.h"
#include "base/labels.h"
#include "tools/common/arguments.h"
#include "tools/common/console.h"

#include <inttypes.h>
#include <time.h>

static struct error *parse_time(const char *option, const char *text, uint64_t *seconds)
{
    static const char *const forms[] = {"%F", "%FT%R", "%FT%T", "%F %R", "%F %T"};
    if (!text)
        return NULL;
    double ago = value_with_time_unit(text) / 1e9;
    time_t moment = ago > 0 && ago < (double)time(NULL) ? time(NULL) - (time_t)ago : 0;
    for (size_t i = 0; !moment && i < COUNT_OF(forms); i++) {
        struct tm fields = {0};
        const char *rest = strptime(text, forms[i], &fields);
        if (rest && *rest && strcmp(rest, "Z") != 0)
            rest = strptime(rest, "%z", &fields);
        long offset = fields.tm_gmtoff;
        if (rest && (!*rest || strcmp(rest, "Z") == 0))
            moment = timegm(&fields) - offset;
    }
    if (moment <= 0)
        return error_new("%s needs a time in UTC such as 2026-03-01 or 2026-03-01T12:00, or an age "
                         "such as 12h or 7d, not '%s'",
                         option, text);
    *seconds = (uint64_t)moment;
    return NULL;
}

struct error *fleet_make_filter(const struct fleet_choice *choice, const string_list *binaries,
                                struct piece_filter *filter)
{
    TRY(parse_time("--since", choice->since, &filter->since));
    TRY(parse_time("--until", choice->until, &filter->until));
    if (filter->until && filter->until <= filter->since)
        return error_new("--until must be later than --since");
    TRY(labels_check("--label", &choice->labels));
    vector_each (label, &choice->labels)
        vector_push(&filter->labels, xstrdup(*label));
    vector_each (path, binaries) {
        AUTO_FREE char *real_path = realpath(*path, NULL);
        AUTO(elf_image_cleanup) struct elf_image *image = elf_image_try_open(*path);
        const char *names[] = {basename(*path), basename(real_path ?: *path)};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            vector_push(&filter->names, xstrdup(names[i]));
            vector_push(&filter->names, xasprintf("%s.bolt", names[i]));
        }
        if (image && *image->build_id)
            vector_push(&filter->build_ids, xstrdup(image->build_id));
    }
    return NULL;
}

struct error *fleet_check_loaded(const struct loaded *loaded, const struct piece_filter *filter)
{
    const struct gathering *pieces = &loaded->pieces;
    bool chooses = filter->since || filter->until || filter->labels.count;
    if (!pieces->files)
        return chooses ? error_new("--since, --until and --label choose among the pieces of "
                                   "p2b-record --spool, and the input has none")
                       : NULL;
    if (pieces->compacted_files && labels_get(&filter->labels, HOST_LABEL))
        console_say("warning: compacted pieces do not keep hosts apart, so --label " HOST_LABEL
                    " leaves them out");
    if (pieces->doubles)
        console_say("note: the pieces of %" PRIu64 " of the files came twice, and count once",
                    pieces->doubles);
    if (loaded->profile.binaries.count)
        return NULL;
    if (pieces->damaged == pieces->files)
        return error_new("none of the pieces can be used; fetch them again");
    return error_new("none of the %" PRIu64 " files of pieces has counts%s%s%s", pieces->files,
                     filter->names.count ? " of a binary with that name or build ID" : "",
                     chooses ? " for that time and those labels" : "",
                     chooses ? "; try without --since, --until and --label"
                             : "; p2b-report on them lists their binaries");
}

static bool is_enough(const struct binary *binary)
{
    return convergence_shortfall(convergence_measure(binary)) <= 1;
}

void fleet_describe(const struct binary *binary, const char *name)
{
    if (!binary->provenance.pieces)
        return;
    AUTO_FREE char *text = provenance_describe(&binary->provenance);
    console_say("%s: %s; that is %s", name, text, is_enough(binary) ? "enough" : "too little");
}

bool fleet_prefers(const struct binary *one, const struct binary *other)
{
    if (is_enough(one) != is_enough(other))
        return is_enough(one);
    return one->provenance.start > other->provenance.start;
}
