#include "aggregator/export/publish.h"

#include "aggregator/export/custody.h"
#include "aggregator/export/export.h"
#include "aggregator/export/ranking.h"
#include "aggregator/formats/autofdo.h"
#include "aggregator/formats/raw.h"
#include "base/clock.h"

#include <fcntl.h>
#include <libgen.h>
#include <math.h>

struct publisher {
    const struct publish_options *options;
    struct publication *publication;
    struct directory directory;
    struct file_set earlier;
    bool has_same_counts; // as `earlier`, whose files therefore still hold
};

static struct error *publisher_open(struct publisher *publisher, struct publication *publication)
{
    *publisher = (struct publisher){.options = publication->options, .publication = publication};
    TRY(directory_open(&publisher->directory, publisher->options->directory));
    file_set_read(&publisher->earlier, &publisher->directory, "");
    return NULL;
}

static void publisher_deinit(struct publisher *publisher)
{
    file_set_deinit(&publisher->earlier);
    directory_close(&publisher->directory);
}

static struct error *load_stored(const struct directory *directory, struct profile *profile)
{
    AUTO_CLOSE int fd = -1;
    struct error *error = directory_read(directory, RAW_FILE_NAME, &fd);
    if (!error && fd >= 0)
        error = raw_read(fd, profile);
    return error_prefix(error, "cannot append to %s/" RAW_FILE_NAME ": ", directory->path);
}

struct error *publication_open(struct publication *publication)
{
    const struct publish_options *options = publication->options;
    AUTO(publisher_deinit) struct publisher publisher;
    const struct directory *directory = &publisher.directory;
    const char *option = options->directory_option ?: "-o";
    TRY(error_append(publisher_open(&publisher, publication)
                         ?: claim_take(&publication->claim, directory, options->append),
                     "; choose another directory with %s", option));
    AUTO(profile_clear) struct profile stored = {0};
    if (options->append)
        TRY(error_append(load_stored(directory, &stored), "; move it away, or drop --append"));
    return error_append(custody_check(directory, &publisher.earlier),
                        "; move it away, or choose another directory with %s", option);
}

void publication_close(struct publication *publication)
{
    claim_release(&publication->claim);
    string_list_free(&publication->warnings);
}

bool publish_may_write(const struct publish_options *options, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path), *parent = realpath(dirname(copy), NULL);
    AUTO_FREE char *directory = realpath(options->directory, NULL);
    if (!parent || !directory || strcmp(parent, directory) != 0)
        return false;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *extension = strrchr(name, '.');
    return strcmp(name, RAW_FILE_NAME) == 0 || strcmp(name, SUMMARY_FILE_NAME) == 0 ||
           format_of_file(name) || (extension && strcmp(extension, OLD_SUFFIX) == 0);
}

struct error *publish_add_stored(const struct publish_options *options, struct profile *profile)
{
    // The file is replaced in one step, so reading it needs no lock.
    AUTO(directory_close)
    struct directory directory = {options->directory,
                                  open(options->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    return load_stored(&directory, profile);
}

static struct error *make_room(const struct publisher *publisher, const char *name)
{
    return custody_make_room(&publisher->directory, &publisher->earlier, name,
                             &publisher->publication->warnings);
}

static struct error *finish_and_commit(const struct publisher *publisher, struct output_file *file)
{
    TRY(output_file_finish(file, false));
    TRY(make_room(publisher, file->name));
    return output_file_commit(file);
}

// All zeros if there is none.
static struct stat status_of_raw(const struct directory *directory)
{
    struct stat status = {0};
    return fstatat(directory->fd, RAW_FILE_NAME, &status, 0) == 0 ? status : (struct stat){0};
}

// Whether the directory holds counts that will be in none of the new files.
static bool replaces_another_run(const struct publisher *publisher)
{
    const struct file_set *earlier = &publisher->earlier;
    if (!earlier->has_raw) {
        vector_each (row, &earlier->rows) {
            if (row->result.files.count)
                return true;
        }
        return false;
    }
    struct stat raw = status_of_raw(&publisher->directory), own = publisher->publication->own_raw;
    bool is_own = raw.st_ino == own.st_ino && timespec_ns(raw.st_mtim) == timespec_ns(own.st_mtim);
    bool is_empty = earlier->has_summary && !earlier->is_stale && !earlier->rows.count;
    return !publisher->options->append && !is_own && !is_empty;
}

static bool is_next_to_nothing(uint64_t samples, double share)
{
    return samples < SAMPLES_THAT_COUNT && share < 0.01;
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

static struct earlier_row *earlier_row_of(const struct publisher *publisher,
                                          const struct binary *binary)
{
    AUTO_FREE char *tag = binary_id_tag(&binary->id);
    vector_each (row, &publisher->earlier.rows) {
        if (strcmp(row->tag, tag) == 0)
            return row;
    }
    return NULL;
}

static bool was_rebuilt(const struct publisher *publisher, const struct binary *binary)
{
    vector_each (row, &publisher->earlier.rows) {
        if (strcmp(row->first_path, binary->paths.items[0]) == 0)
            return !earlier_row_of(publisher, binary);
    }
    return false;
}

// Whether this run recorded too little to replace the profiles in the directory.
static bool is_outweighed(const struct publisher *publisher, const struct run_description *run,
                          const struct profile *profile)
{
    const struct publish_options *options = publisher->options;
    double stored = publisher->earlier.has_summary ? 0 : INFINITY;
    vector_each (row, &publisher->earlier.rows) {
        if (row->was_profiled || !options->named.count)
            stored += (double)row->samples;
    }
    uint64_t recorded = 0;
    bool has_new_build = false;
    vector_each (binary, &profile->binaries) {
        if (options->named.count && !named_image(options, *binary))
            continue;
        recorded = count_add(recorded, (*binary)->samples + (*binary)->presummed, 1);
        has_new_build |=
            (*binary)->samples >= SAMPLES_THAT_COUNT && was_rebuilt(publisher, *binary);
    }
    double share = (double)recorded / fmax(stored, 1);
    return is_next_to_nothing(recorded, share) ||
           (run->failed_at_once && !has_new_build && share < 0.5);
}

static char *raw_bytes(const struct profile *profile, size_t *size)
{
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, size);
    if (out) {
        raw_write(out, profile);
        fclose(out);
    }
    return bytes;
}

// The stored counts are written anew to compare them, as they may be of an earlier version.
static bool holds_counts(const struct directory *directory, const char *suffix,
                         const struct profile *profile)
{
    AUTO_FREE char *name = xasprintf(RAW_FILE_NAME "%s", suffix);
    AUTO_CLOSE int fd = -1;
    AUTO(profile_clear) struct profile stored = {0};
    AUTO_ERROR struct error *error = directory_read(directory, name, &fd);
    if (fd >= 0)
        error = raw_read(fd, &stored);
    if (error || fd < 0)
        return false;
    profile_tidy(&stored);
    size_t size = 0, stored_size = 0;
    AUTO_FREE char *ours = raw_bytes(profile, &size), *theirs = raw_bytes(&stored, &stored_size);
    return ours && theirs && size == stored_size && memcmp(ours, theirs, size) == 0;
}

// If a kept set of files has exactly these counts, makes it the current set. Its files could not be
// written again if the binary has been rebuilt.
static struct error *find_same_counts(struct publisher *publisher, const struct profile *profile)
{
    static const char *const suffixes[] = {"", OLD_SUFFIX, MINOR_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes) && !publisher->has_same_counts; i++) {
        publisher->has_same_counts = holds_counts(&publisher->directory, suffixes[i], profile);
        if (publisher->has_same_counts && *suffixes[i]) {
            TRY(custody_swap(&publisher->directory, &publisher->earlier, suffixes[i],
                             &publisher->publication->warnings));
            publisher->publication->kept_as = suffixes[i];
        }
    }
    return NULL;
}

static struct error *store(const struct publisher *publisher, const struct profile *profile,
                           bool keeps_old)
{
    struct publication *publication = publisher->publication;
    const struct directory *directory = &publisher->directory;
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(directory_begin(directory, RAW_FILE_NAME, &file));
    raw_write(file.stream, profile);
    TRY(output_file_finish(&file, true));
    if (keeps_old)
        TRY(custody_keep(directory, &publisher->earlier, &publication->kept_as,
                         &publication->warnings));
    TRY(make_room(publisher, RAW_FILE_NAME));
    TRY(output_file_commit(&file));
    publication->own_raw = status_of_raw(directory);
    publication->outcome = PUBLISH_STORED;
    return NULL;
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

static struct error *write_file(const void *context, const struct format *format,
                                struct format_input *input)
{
    const struct publisher *publisher = context;
    struct binary_result *result = input->result;
    AUTO_FREE char *name = xasprintf("%s%s", result->name, format->extension);
    AUTO(output_file_deinit) struct output_file file = {0};
    struct error *error = directory_begin(&publisher->directory, name, &file);
    if (!error) {
        if (!format_write(format, file.stream, input))
            return NULL;
        error = finish_and_commit(publisher, &file);
    }
    string_list *list = error ? &result->unwritten : &result->files;
    vector_push(list, TAKE(name));
    return error;
}

// What is wrong with one binary goes into its result; only a failure to write is an error.
static struct error *write_binary(const struct publisher *publisher, format_set formats,
                                  struct binary_result *result)
{
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    if (!resolved_binary_init(&resolved, result, &publisher->options->debug_directories,
                              publisher->options->threads))
        return NULL;
    struct compiler_options options = publisher->options->compiler;
    options.gcc_version = result->gcc_version;
    options.debug_directories = &publisher->options->debug_directories;
    return export_binary(&resolved, result, formats, options,
                         (struct destination){write_file, publisher});
}

// Reuses the earlier run's files, for the formats that the result still lacks.
static void take_over_files(const struct publisher *publisher, const struct binary_result *earlier,
                            struct binary_result *result)
{
    int directory = publisher->directory.fd;
    vector_each (file, &earlier->files) {
        const struct format *format = format_of_file(*file);
        if (format_set_of_files(&result->files) & format_bit(format))
            continue;
        AUTO_FREE char *name = xasprintf("%s%s", result->name, format->extension);
        AUTO_ERROR struct error *error = make_room(publisher, name);
        if (!error && renameat(directory, *file, directory, name) == 0)
            vector_push(&result->files, TAKE(name));
        if (format->compiler == COMPILER_GCC)
            result->gcc_version = earlier->gcc_version;
    }
}

// Keeps the files of a binary that this run added nothing to, which may be gone by now.
static void carry_over(const struct publisher *publisher, struct binary_result *earlier,
                       struct binary_result *result)
{
    take_over_files(publisher, earlier, result);
    result->analysed = earlier->analysed;
    result->coverage = earlier->coverage;
    result->check = earlier->check;
    earlier->check = (struct self_check){0};
    result->symbols = earlier->symbols;
    result->has_relocations = earlier->has_relocations;
    result->language = earlier->language;
    result->has_probes = earlier->has_probes;
    result->is_flow_sensitive = earlier->is_flow_sensitive;
    result->translated = earlier->translated;
    result->debug_file = TAKE(earlier->debug_file);
    result->dropped = earlier->dropped;
    earlier->dropped = (counter_set){0};
}

static struct error *publish_binary(const struct publisher *publisher, struct binary_result *result)
{
    const struct publish_options *options = publisher->options;
    result->named = named_image(options, result->binary);
    format_set formats = result->named || !options->named.count ? options->formats : 0;
    // Probably a launcher or a wrapper, whose few counts would be mistaken for a profile.
    if (result->named && is_next_to_nothing(result->binary->samples, result->share)) {
        result->problem = xstrdup("it got next to none of the samples");
        formats = 0;
    }
    struct earlier_row *row = options->append || publisher->has_same_counts
                                  ? earlier_row_of(publisher, result->binary)
                                  : NULL;
    format_set held = row ? format_set_of_files(&row->result.files) : 0;
    unsigned earlier_gcc_version = row ? row->result.gcc_version : 0;
    if ((formats | held) & format_bit(&AUTOFDO_FORMAT))
        result->gcc_version = options->compiler.gcc_version ?: earlier_gcc_version;
    if (!held)
        return formats ? write_binary(publisher, formats, result) : NULL;
    bool is_unchanged =
        row->samples == result->binary->samples && row->result.branches == result->branches;
    // A conversion always rewrites the files, as its options may differ from the earlier ones.
    bool asks_nothing_new = row->is_complete && !(formats & ~held) && !options->is_conversion &&
                            result->gcc_version == row->result.gcc_version;
    if (is_unchanged && (asks_nothing_new || !result->binary->image)) {
        carry_over(publisher, &row->result, result);
        return NULL;
    }
    struct error *error = write_binary(publisher, formats | held, result);
    if (is_unchanged && !error)
        take_over_files(publisher, &row->result, result);
    return error;
}

// Earlier builds go first, as their files may still have the name that the present one gets.
static struct error *publish_binaries(const struct publisher *publisher, result_list *results)
{
    struct error *error = NULL;
    vector_each (result, results) {
        if (result->has_suffix)
            error = error_first(error, publish_binary(publisher, result));
    }
    vector_each (result, results) {
        if (!result->has_suffix)
            error = error_first(error, publish_binary(publisher, result));
    }
    return error;
}

static bool lacks_named(const struct publish_options *options, const result_list *results)
{
    vector_each (named, &options->named) {
        bool has_files = false;
        vector_each (result, results)
            has_files |= result->files.count && binary_matches(result->binary, *named);
        if (!has_files)
            return true;
    }
    return false;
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
    vector_each (row, &publisher->earlier.rows) {
        vector_each (file, &row->result.files) {
            if (!u64_map_find(&current, hash_text(*file)))
                unlinkat(publisher->directory.fd, *file, 0);
        }
    }
}

static struct error *write_summary(const struct publisher *publisher,
                                   const struct run_description *run, const struct profile *profile,
                                   result_list *results)
{
    vector_each (result, results) {
        vector_each (file, &result->files)
            vector_push(&result->checksums, custody_checksum(&publisher->directory, *file));
    }
    AUTO(output_file_deinit) struct output_file summary = {0};
    TRY(directory_begin(&publisher->directory, SUMMARY_FILE_NAME, &summary));
    struct run_description described = *run;
    described.lacks_named = lacks_named(publisher->options, results);
    summary_write(summary.stream, &described, profile, results);
    return finish_and_commit(publisher, &summary);
}

struct error *publish(struct publication *publication, const struct run_description *run,
                      struct profile *profile, result_list *results)
{
    const struct publish_options *options = publication->options;
    publication->outcome = PUBLISH_FAILED;
    AUTO(publisher_deinit) struct publisher publisher;
    TRY(publisher_open(&publisher, publication));
    if (options->append)
        TRY(load_stored(&publisher.directory, profile));
    profile_tidy(profile);
    if (options->is_conversion)
        TRY(find_same_counts(&publisher, profile));
    bool replaces = !publisher.has_same_counts && replaces_another_run(&publisher);
    if (replaces && is_outweighed(&publisher, run, profile)) {
        publication->outcome = PUBLISH_WITHHELD;
        return NULL;
    }
    TRY(store(&publisher, profile, replaces));

    vector_each (binary, &profile->binaries)
        choose_image(options, *binary);
    ranking_build(profile, results);
    struct error *error = publish_binaries(&publisher, results);
    remove_outdated_files(&publisher, results);
    return error_append(
        error_first(error, write_summary(&publisher, run, profile, results)),
        "; that file is as it was, and p2b-convert can write it from " RAW_FILE_NAME);
}
