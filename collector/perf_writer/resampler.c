#include "collector/perf_writer/resampler.h"

#include "base/memory.h"
#include "collector/perf/events/records.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>

// Its multiples fill the space from 0 to 1 evenly, and keep step with no cycle of the program.
#define GOLDEN_FRACTION 0.6180339887498949

struct error *resampler_open(struct resampler *resampler, const char *path)
{
    AUTO_FREE char *copy = path ? xstrdup(path) : NULL;
    const char *fallback = getenv("TMPDIR") ?: P_tmpdir;
    const char *directory = copy ? dirname(copy) : fallback;
    AUTO_FREE char *name = xasprintf("%s/.p2b-XXXXXX", directory);
    AUTO_CLOSE int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0 || unlink(name) < 0 || !(resampler->waiting = fdopen(fd, "w+")))
        return error_errno(errno, "cannot make a temporary file in %s", directory);
    take_fd(&fd);
    return NULL;
}

void resampler_deinit(struct resampler *resampler)
{
    if (resampler->waiting)
        fclose(TAKE(resampler->waiting));
}

void resampler_add(struct resampler *resampler, const struct perf_event_header *record,
                   uint32_t weight, size_t branches)
{
    resampler->branches += (double)branches;
    resampler->executions += (double)branches * weight;
    fwrite(&weight, sizeof weight, 1, resampler->waiting);
    fwrite(record, record->size, 1, resampler->waiting);
}

double resampler_weight(const struct resampler *resampler)
{
    return resampler->branches > 0 ? resampler->executions / resampler->branches : 1;
}

static bool read_next(FILE *in, uint32_t *weight, struct perf_event_header *record)
{
    if (!fread(weight, sizeof *weight, 1, in) || !fread(record, sizeof *record, 1, in) ||
        record->size < sizeof *record)
        return false;
    size_t rest = record->size - sizeof *record;
    return fread(record + 1, 1, rest, in) == rest;
}

struct error *resampler_replay(struct resampler *resampler,
                               void (*write)(void *context, const struct perf_event_header *record),
                               void *context)
{
    FILE *in = resampler->waiting;
    if (ferror(in) || fseek(in, 0, SEEK_SET) < 0)
        return error_errno(errno ?: EIO, "cannot write its temporary file");
    AUTO_FREE struct perf_event_header *record = xcalloc(UINT16_MAX, 1);
    double common = resampler_weight(resampler), rounding = 0;
    bool has_begun = false; // the window
    for (uint32_t weight; read_next(in, &weight, record);) {
        if (!weight) {
            write(context, record);
            continue;
        }
        has_begun &= (record->misc & RECORD_MISC_CONTINUATION) != 0;
        rounding = fmod(rounding + GOLDEN_FRACTION, 1);
        for (uint64_t left = (uint64_t)(weight / common + rounding); left; left--) {
            record->misc &= (uint16_t)~RECORD_MISC_CONTINUATION;
            record->misc |= has_begun ? RECORD_MISC_CONTINUATION : 0;
            write(context, record);
            has_begun = true;
        }
    }
    if (ferror(in))
        return error_errno(errno ?: EIO, "cannot read its temporary file");
    return NULL;
}
