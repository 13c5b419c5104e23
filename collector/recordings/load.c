#include "collector/recordings/load.h"

#include "aggregator/formats/fdata_read.h"
#include "aggregator/formats/piece.h"
#include "aggregator/formats/preagg_read.h"
#include "aggregator/formats/raw.h"
#include "base/lines.h"
#include "base/text.h"
#include "collector/fleet/tree.h"
#include "collector/recordings/perf_data.h"
#include "collector/recordings/perf_format.h"
#include "collector/recordings/perf_script.h"

#include <libgen.h>
#include <sys/param.h>

enum {
    BANNER_LIMIT = 1000, // lines
};

#define FORMATS_READ "perf.data, perf script, pre-aggregated, .fdata or .p2b"

enum text_kind {
    TEXT_UNKNOWN,
    TEXT_FDATA,
    TEXT_PREAGG,
    TEXT_SCRIPT,
    TEXT_UNSYMBOLIZED,
};

static enum text_kind kind_of(const char *line)
{
    if (fdata_recognises(line))
        return TEXT_FDATA;
    if (preagg_recognises(line))
        return TEXT_PREAGG;
    return perf_script_recognises(line) ? TEXT_SCRIPT : TEXT_UNKNOWN;
}

// Comments, and what perf says on stderr, which is often saved along with its output.
static bool is_remark(const char *line)
{
    static const char *const starts[] = {
        "#", "//", "Warning:", "Processed ", "Check IO/CPU", "[ perf "};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (*line == *starts[i] && text_starts_with(line, starts[i]))
            return true;
    }
    return false;
}

struct text_reader {
    struct reading *reading;
    struct lines lines;
    enum text_kind kind;
    size_t banners;
    struct perf_script script;
    struct preagg_reader preagg;
    struct unsymbolized_reader unsymbolized;
};

static void text_reader_deinit(struct text_reader *reader)
{
    lines_deinit(&reader->lines);
    perf_script_deinit(&reader->script);
}

static struct error *add_line(struct text_reader *reader, char *line)
{
    struct reading *reading = reader->reading;
    if (is_remark(line) || (!*line && reader->kind != TEXT_SCRIPT))
        return NULL;
    if (*line && reader->lines.lacks_end)
        vector_push(&reading->warnings,
                    xasprintf("line %zu has no line end, and is read as it stands; if the file was "
                              "cut there, its last number may be wrong and the rest is missing",
                              reader->lines.number));
    if (reading->options->is_unsymbolized) {
        reader->kind = TEXT_UNSYMBOLIZED;
        return unsymbolized_add_line(&reader->unsymbolized, line);
    }
    if (!reader->kind && !(reader->kind = kind_of(line))) {
        // The line might have been meant as data, so warn.
        if (!reader->banners++)
            vector_push(&reading->warnings, xasprintf("line %zu is taken for a banner: %.60s",
                                                      reader->lines.number, line));
        return NULL;
    }
    if (reader->kind == TEXT_FDATA)
        return fdata_add_line(&reading->named, line);
    if (reader->kind == TEXT_SCRIPT)
        return perf_script_add_line(&reader->script, line);
    if (!reading->options->binary)
        return error_new("pre-aggregated text does not say which binary it is of; name that too");
    return preagg_add_line(&reader->preagg, line);
}

static struct error *read_text(struct reading *reading, struct input *input, const char *path)
{
    static const char *const names[] = {[TEXT_FDATA] = "fdata",
                                        [TEXT_PREAGG] = "preagg",
                                        [TEXT_SCRIPT] = "perf script",
                                        [TEXT_UNSYMBOLIZED] = "unsymbolized"};
    AUTO(text_reader_deinit)
    struct text_reader reader = {
        .reading = reading,
        .lines.input = input,
        .script.reading = reading,
        .preagg = {.profile = &reading->profile, .image = reading->options->binary},
        .unsymbolized = {&reading->profile, reading->options->binary,
                         .base = reading->options->unsymbolized_base}};
    while (reader.banners < BANNER_LIMIT && reading_step(reading)) {
        char *line;
        struct error *error = lines_next(&reader.lines, &line);
        if (!error && !line)
            break;
        error = error ?: add_line(&reader, line);
        if (reader.lines.lacks_end && reader.kind)
            error = error_append(error, "; the file ends within this line, so it may be cut short");
        TRY(error_prefix(error, "%s:%zu: ", path, reader.lines.number));
    }
    if (input->failure)
        return error_errno(input->failure, "%s: cannot read it", path);
    TRY(error_prefix(reading_check_size(reading), "%s: ", path));
    // BOLT writes an empty one for a run that hit nothing. Any other empty file is a failed copy.
    if (!reader.kind && !reader.banners && strcmp(strrchr(path, '.') ?: "", ".fdata") == 0)
        reader.kind = TEXT_FDATA;
    if (!reader.kind)
        return error_new("%s: it %s; give " FORMATS_READ, path,
                         reader.banners ? "is in no format that p2b reads" : "is empty");
    reading->format = names[reader.kind];
    TRY(error_prefix(perf_script_finish(&reader.script)
                         ?: unsymbolized_finish(&reader.unsymbolized),
                     "%s: ", path));
    if (reader.unsymbolized.has_contexts)
        vector_push(&reading->warnings,
                    xstrdup("its contexts are added up; give the recording itself to keep them"));
    aggregator_finish(&reading->counting.aggregator);
    return error_prefix(reading_check_size(reading), "%s: ", path);
}

bool load_is_fdata(const char *path)
{
    AUTO(input_close) struct input input;
    AUTO_ERROR struct error *error = input_open(&input, path);
    if (error)
        return false;
    AUTO(lines_deinit) struct lines lines = {.input = &input};
    for (char *line; !(error = lines_next(&lines, &line)) && line;) {
        if (!is_remark(line) && kind_of(line))
            return kind_of(line) == TEXT_FDATA;
    }
    return !error && !lines.number;
}

static bool starts_with(struct input *input, const char *magic)
{
    const uint8_t *bytes = input_peek(input, strlen(magic));
    return bytes && memcmp(bytes, magic, strlen(magic)) == 0;
}

static struct error *refuse_other_formats(struct input *input)
{
    static const struct {
        const char *magic, *complaint;
    } others[] = {
        {"2ELIFREP",
         "it was recorded on a big-endian machine; give the text of perf script instead"},
        {"PERFFILE",
         "it is from a perf older than Linux 3.4; give the text of perf script instead"},
        {"\x7f"
         "ELF",
         "it is a program, not a recording or a profile"},
        {"\x1f\x8b", "it is compressed; give it as <(zcat FILE)"},
        {"\x28\xb5\x2f\xfd", "it is compressed; give it as <(zstdcat FILE)"},
        {"\xfd"
         "7zXZ",
         "it is compressed; give it as <(xzcat FILE)"},
        {"\xff\xfe", "it is UTF-16; give it as <(iconv -f UTF-16 FILE)"},
        {"\xfe\xff", "it is UTF-16; give it as <(iconv -f UTF-16 FILE)"},
        {PIECE_MAGIC, "a piece cannot come through a pipe; give its file or its directory"},
        {"---\nheader:",
         "it is one of BOLT's YAML profiles, which only llvm-bolt and merge-fdata read"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (starts_with(input, others[i].magic))
            return error_new("%s", others[i].complaint);
    }
    return NULL;
}

static struct error *read_raw(struct reading *reading, struct input *input)
{
    reading->format = "p2b";
    // In memory the counts take several times the room that they do in the file.
    size_t most = MIN(reading->counting.limit / 4, RAW_SIZE_LIMIT);
    struct stat status = {0};
    size_t size = input->seekable && fstat(input->fd, &status) == 0 ? (size_t)status.st_size
                                                                    : input_fill(input, most + 1);
    reading->counting.is_too_large = size > most && size <= RAW_SIZE_LIMIT;
    TRY(reading_check_size(reading));
    return status.st_size ? raw_read(input->fd, &reading->profile)
                          : raw_parse(input_bytes(input), size, &reading->profile);
}

bool load_is_pieces(const char *path)
{
    AUTO_FREE char *raw = xasprintf("%s/" RAW_FILE_NAME, path);
    return strcmp(path, "-") != 0 && access(raw, F_OK) < 0 && tree_has_pieces(path);
}

struct error *load_input(struct reading *reading, const char *path)
{
    AUTO_FREE char *recording = xasprintf("%s/data", path),
                   *raw = xasprintf("%s/" RAW_FILE_NAME, path);
    const char *file = path;
    if (access(raw, F_OK) == 0)
        file = raw;
    else if (access(recording, F_OK) == 0)
        file = recording;
    struct stat status;
    if (stat(file, &status) == 0 && S_ISDIR(status.st_mode))
        return error_new(
            "%s: this directory holds no " RAW_FILE_NAME ", no recording and no pieces", path);
    AUTO(input_close) struct input input;
    TRY(error_prefix(input_open(&input, file) ?: refuse_other_formats(&input), "%s: ", file));
    if (starts_with(&input, RAW_MAGIC))
        return error_prefix(read_raw(reading, &input), "%s: ", file);
    if (!starts_with(&input, PERF_MAGIC))
        return read_text(reading, &input, file);
    reading->format = "perf.data";
    // The head of a directory recording holds no samples itself.
    AUTO_FREE char *first_part = xasprintf("%s.0", file), *copy = xstrdup(file);
    const char *slash = strrchr(file, '/');
    bool has_parts = file == recording || (strcmp(slash ? slash + 1 : file, "data") == 0 &&
                                           access(first_part, F_OK) == 0);
    TRY(error_prefix(perf_data_read(reading, &input, has_parts ? dirname(copy) : NULL),
                     "%s: ", path));
    return error_prefix(reading_check_size(reading), "%s: ", path);
}
