#include "aggregator/output/publish.h"

#include "aggregator/formats/raw.h"
#include "aggregator/output/directory.h"
#include "aggregator/output/ranking.h"
#include "aggregator/output/study.h"
#include "base/output_file.h"

#include <fcntl.h>

struct publisher {
    const struct publish_options *options;
    struct directory directory;
    earlier_summary earlier;
};

static struct error *load_stored(const struct directory *directory, struct profile *profile)
{
    AUTO_CLOSE int fd = -1;
    struct error *error = directory_read(directory, RAW_FILE_NAME, &fd);
    if (!error && fd >= 0)
        error = raw_read(fd, profile);
    return error_prefix(error, "cannot append to %s/" RAW_FILE_NAME ": ", directory->path);
}

struct error *publish_check(const struct publish_options *options)
{
    AUTO(directory_close) struct directory directory = {.fd = -1};
    TRY(error_append(directory_open(&directory, options->directory),
                     "; choose another directory with -o"));
    AUTO(profile_clear) struct profile stored = {0};
    if (options->append)
        TRY(error_append(load_stored(&directory, &stored), "; move it away, or drop --append"));
    return NULL;
}

struct error *publish_add_stored(const struct publish_options *options, struct profile *profile)
{
    // The file is replaced in one step, so reading it needs no lock.
    AUTO(directory_close)
    struct directory directory = {options->directory,
                                  open(options->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    return load_stored(&directory, profile);
}

static struct error *store(const struct directory *directory, const struct profile *profile,
                           const char *name)
{
    FILE *out = NULL;
    TRY(directory_begin(directory, &out));
    raw_write(out, profile);
    return directory_commit(directory, out, name, true);
}

static struct error *merge_and_store(const struct publisher *publisher, struct profile *profile)
{
    struct error *error =
        publisher->options->append ? load_stored(&publisher->directory, profile) : NULL;
    profile_tidy(profile);
    return error ?: store(&publisher->directory, profile, RAW_FILE_NAME);
}

static char *store_under_new_name(const char *directory, const struct profile *profile)
{
    static const char extension[] = ".p2b";
    AUTO_FREE char *path = xasprintf("%s/profile-XXXXXX%s", directory, extension);
    AUTO_CLOSE int fd = mkostemps(path, strlen(extension), O_CLOEXEC);
    if (fd < 0)
        return NULL;
    AUTO(output_file_deinit) struct output_file file = {0};
    AUTO_ERROR struct error *error = output_file_open(&file, path);
    if (!error) {
        raw_write(file.stream, profile);
        error = output_file_commit(&file);
    }
    if (!error)
        return TAKE(path);
    unlink(path);
    return NULL;
}

char *publish_rescue(const struct publish_options *options, struct profile *profile)
{
    profile_tidy(profile);
    return store_under_new_name(options->directory, profile)
               ?: store_under_new_name(getenv("TMPDIR") ?: P_tmpdir, profile);
}

static const struct elf_image *named_image(const struct publish_options *options,
                                           const struct binary *binary)
{
    vector_each (named, &options->named) {
        if (binary_matches(binary, *named))
            return *named;
    }
    return NULL;
}

// A named file is the one that llvm-bolt will get, so it gives the path and the symbols.
static void choose_image(const struct publish_options *options, struct binary *binary)
{
    const struct elf_image *named = named_image(options, binary);
    struct elf_image *copy = named && !elf_image_overwritten(named) ? elf_image_copy(named) : NULL;
    if (copy) {
        elf_image_close(binary->image);
        binary->image = copy;
    }
    binary_refresh_image(binary);
}

static struct error *write_file(const struct publisher *publisher, const struct format *format,
                                struct study *study, struct binary_result *result)
{
    AUTO_FREE char *name = xasprintf("%s%s", result->name, format->extension);
    FILE *out = NULL;
    struct error *error = directory_begin(&publisher->directory, &out);
    if (!error) {
        format->write(out, study);
        error = directory_commit(&publisher->directory, out, name, false);
    }
    string_list *list = error ? &result->unwritten : &result->files;
    vector_push(list, TAKE(name));
    return error;
}

// What is wrong with one binary goes into its result; only a failure to write is an error.
static struct error *write_binary(const struct publisher *publisher, format_set formats,
                                  struct binary_result *result)
{
    AUTO(study_deinit) struct study study = {0};
    if (!study_binary(&study, result, &publisher->options->debug_directories,
                      publisher->options->threads))
        return NULL;
    struct error *error = NULL;
    AUTO_ERROR struct error *problem = NULL;
    struct compiler_options options = publisher->options->compiler;
    options.debug_directories = &publisher->options->debug_directories;
    for (const struct format *format = FORMATS; format->bit; format++) {
        if (!(formats & format->bit))
            continue;
        struct error *objection = study_prepare(&study, format, result, options);
        if (!objection)
            error = error_first(error, write_file(publisher, format, &study, result));
        problem = error_first(problem, objection);
    }
    if (error || problem)
        result->problem = xstrdup((error ?: problem)->message);
    return error;
}

static struct earlier_row *earlier_row_of(const struct publisher *publisher,
                                          const struct binary *binary)
{
    AUTO_FREE char *tag = binary_id_tag(&binary->id);
    vector_each (row, &publisher->earlier) {
        if (strcmp(row->tag, tag) == 0)
            return row;
    }
    return NULL;
}

// The earlier files that are still there.
static format_set earlier_formats(const struct publisher *publisher, const struct earlier_row *row)
{
    format_set formats = 0;
    vector_each (file, &row->result.files) {
        if (faccessat(publisher->directory.fd, *file, F_OK, 0) == 0)
            formats |= format_of_file(*file)->bit;
    }
    return formats;
}

// Keeps the files of a binary that this run added nothing to, which may be gone by now.
static void carry_over(const struct publisher *publisher, struct binary_result *earlier,
                       struct binary_result *result)
{
    int directory = publisher->directory.fd;
    vector_each (file, &earlier->files) {
        AUTO_FREE char *name = xasprintf("%s%s", result->name, format_of_file(*file)->extension);
        if (renameat(directory, *file, directory, name) == 0)
            vector_push(&result->files, TAKE(name));
    }
    result->analysed = earlier->analysed;
    result->coverage = earlier->coverage;
    result->check = earlier->check;
    earlier->check = (struct self_check){0};
    result->symbols = earlier->symbols;
    result->has_relocations = earlier->has_relocations;
    result->translated = earlier->translated;
    result->debug_file = TAKE(earlier->debug_file);
    result->dropped = earlier->dropped;
    earlier->dropped = (counter_set){0};
}

// A named file that a run barely touches is a launcher or a wrapper, and its few counts would
// pass for a profile.
static bool is_barely_hit(const struct binary_result *result)
{
    return result->share < 0.01 && result->binary->samples < 10;
}

static struct error *publish_binary(const struct publisher *publisher, struct binary_result *result)
{
    const struct publish_options *options = publisher->options;
    result->named = named_image(options, result->binary);
    format_set formats = result->named || !options->named.count ? options->formats : 0;
    if (result->named && is_barely_hit(result)) {
        result->problem = xstrdup("it got next to none of the samples");
        formats = 0;
    }
    struct earlier_row *row = options->append ? earlier_row_of(publisher, result->binary) : NULL;
    format_set held = row ? earlier_formats(publisher, row) : 0;
    if (held && row->samples == result->binary->samples &&
        row->result.branches == result->branches &&
        ((row->was_checked && !(formats & ~held)) || !result->binary->image)) {
        carry_over(publisher, &row->result, result);
        return NULL;
    }
    return formats | held ? write_binary(publisher, formats | held, result) : NULL;
}

static void remove_outdated_files(const struct publisher *publisher, const result_list *results)
{
    AUTO(u64_map_clear) struct u64_map current = {0};
    vector_each (result, results) {
        vector_each (file, &result->files)
            u64_map_insert(&current, hash_text(*file));
        vector_each (file, &result->unwritten)
            u64_map_insert(&current, hash_text(*file));
    }
    vector_each (row, &publisher->earlier) {
        vector_each (file, &row->result.files) {
            if (!u64_map_find(&current, hash_text(*file)))
                unlinkat(publisher->directory.fd, *file, 0);
        }
    }
}

static void read_earlier_summary(struct publisher *publisher)
{
    AUTO_CLOSE int fd = -1;
    error_free(directory_read(&publisher->directory, SUMMARY_FILE_NAME, &fd));
    if (fd >= 0)
        summary_read(fd, &publisher->earlier);
}

static struct error *write_summary(const struct directory *directory,
                                   const struct run_description *run, const struct profile *profile,
                                   const result_list *results)
{
    FILE *out = NULL;
    TRY(directory_begin(directory, &out));
    summary_write(out, run, profile, results);
    return directory_commit(directory, out, SUMMARY_FILE_NAME, false);
}

static void publisher_deinit(struct publisher *publisher)
{
    earlier_summary_free(&publisher->earlier);
    directory_close(&publisher->directory);
}

struct error *publish(const struct publish_options *options, const struct run_description *run,
                      struct profile *profile, result_list *results, bool *stored)
{
    AUTO(publisher_deinit) struct publisher publisher = {options, {.fd = -1}, {0}};
    TRY(directory_open(&publisher.directory, options->directory));
    TRY(merge_and_store(&publisher, profile));
    if (stored)
        *stored = true;

    read_earlier_summary(&publisher);
    vector_each (binary, &profile->binaries)
        choose_image(options, *binary);
    ranking_build(profile, results);
    struct error *error = NULL;
    vector_each (result, results)
        error = error_first(error, publish_binary(&publisher, result));
    remove_outdated_files(&publisher, results);
    return error_append(
        error_first(error, write_summary(&publisher.directory, run, profile, results)),
        "; that file is as it was, and p2b-convert can write it from " RAW_FILE_NAME);
}
