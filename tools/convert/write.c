#include "aggregator/export/export.h"
#include "aggregator/export/publish.h"
#include "aggregator/export/ranking.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/heatmap.h"
#include "aggregator/formats/raw.h"
#include "base/output_file.h"
#include "base/text.h"
#include "tools/common/advice.h"
#include "tools/common/console.h"
#include "tools/common/overview.h"
#include "tools/convert/outputs.h"

struct conversion {
    const struct options *options;
    struct loaded *loaded;
    const char *later_build; // as in struct inputs
    struct run_description run;
    result_list results;
};

static struct error *write_raw(const struct conversion *conversion)
{
    AUTO_FREE char *path = outputs_path_for(conversion->options, ".p2b");
    bool replaces_counts = output_starts_with(path, RAW_MAGIC);
    if (replaces_counts && !conversion->loaded->profile.binaries.count)
        return error_new("the inputs hold no counts, so %s stays as it is", path);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    file.keeps_old = replaces_counts;
    raw_write(file.stream, &conversion->loaded->profile);
    return output_file_commit(&file);
}

static struct error *write_merged(const struct conversion *conversion,
                                  struct resolved_binary *resolved, string_list *written)
{
    struct symbolized_profile *named = &conversion->loaded->named;
    if (resolved)
        TRY(symbolized_profile_add_linked(named, &resolved->linked, &resolved->edges));
    if (!named->counts.count)
        return error_new("the inputs hold no counts");
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, conversion->options->output));
    fdata_write_symbolized(file.stream, named);
    TRY(output_file_commit(&file));
    vector_push(written, xstrdup(conversion->options->output));
    return NULL;
}

static struct error *write_unsymbolized(const struct options *options,
                                        const struct resolved_binary *resolved,
                                        const struct binary_result *result)
{
    if (!resolved->linked.traces.count)
        return error_new(
            "--skip-symbolization needs branch stacks, and the input has plain samples");
    if (result->binary->contexts.offered && !options->compiler.ignores_contexts)
        console_say("warning: --skip-symbolization leaves out contexts; --format p2b keeps them");
    AUTO_FREE char *path = outputs_path_for(options, ".prof");
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    unsymbolized_write(file.stream, &resolved->linked, options->input.reading.unsymbolized_base);
    return output_file_commit(&file);
}

static struct error *write_file(const void *context, const struct format *format,
                                struct format_input *input)
{
    const struct conversion *conversion = context;
    struct binary_result *result = input->result;
    const struct options *options = conversion->options;
    if (conversion->loaded->fdata_inputs)
        return write_merged(conversion, input->resolved, &result->files);
    AUTO_FREE char *path = outputs_path_for(options, format->extension);
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    if (!format_write(format, file.stream, input))
        return NULL;
    TRY(output_file_commit(&file));
    vector_push(&result->files, TAKE(path));
    return NULL;
}

static struct error *write_binary(struct conversion *conversion, struct binary_result *result)
{
    const struct options *options = conversion->options;
    AUTO(resolved_binary_deinit) struct resolved_binary resolved = {0};
    if (!resolved_binary_init(&resolved, result, &options->input.debug_directories,
                              inputs_threads(&options->input)))
        return error_new("no profile for %s: %s", options->input.binary, result->problem);
    if (options->heatmap) {
        AUTO(heat_deinit) struct heat heat;
        heat_measure(&heat, result->binary, &resolved.linked.functions);
        TRY(heatmap_write(options->heatmap, &heat));
    }
    // `-o /dev/null --heatmap` asks for the heat map alone, as of a binary that BOLT has optimised.
    bool discards =
        !options->output || (options->heatmap && strcmp(options->output, "/dev/null") == 0);
    if (!discards && options->writes_unsymbolized)
        TRY(write_unsymbolized(options, &resolved, result));
    else if (!discards)
        TRY(export_binary(&resolved, result, options->formats, options->compiler,
                          (struct destination){write_file, conversion}));
    if (result->problem)
        return error_new("no profile for %s: %s", options->input.binary, result->problem);
    if (options->show_density)
        printf("Functions with density >= %.1f account for 99.00%% total sample counts.\n",
               resolved.source.records.count ? source_profile_density(&resolved.source)
                                             : result->coverage.density);
    return NULL;
}

static struct error *convert_one(struct conversion *conversion, const struct binary *binary)
{
    const struct options *options = conversion->options;
    ranking_build(&conversion->loaded->profile, &conversion->results);
    vector_each (result, &conversion->results) {
        if (!(result->named = result->binary == binary))
            continue;
        TRY(write_binary(conversion, result));
        if (!result->files.count)
            continue;
        if (!options->quiet)
            console_say("wrote %s: %zu functions, density %.1f; it has %.1f%% of the input",
                        result->files.items[0], result->coverage.functions_hit,
                        result->coverage.density, 100 * result->share);
        if (!options->quiet)
            fleet_describe(binary, result->name);
        overview_print_losses(&conversion->loaded->profile.counters);
        result->later_build = conversion->later_build;
        if (options->quiet)
            advice_print_notes(result);
        else
            advice_print_for(result, &result->files, options->formats);
    }
    return NULL;
}

static struct error *convert_all(struct conversion *conversion)
{
    const struct options *options = conversion->options;
    struct profile *profile = &conversion->loaded->profile;
    struct publish_options publishing = {.directory = options->output,
                                         .formats = options->formats,
                                         .is_conversion = true,
                                         .threads = inputs_threads(&options->input),
                                         .debug_directories = options->input.debug_directories,
                                         .compiler = options->compiler};
    AUTO(publication_close) struct publication publication = {.options = &publishing};
    TRY(publication_open(&publication));
    struct error *error = publish(&publication, &conversion->run, profile, &conversion->results);
    console_warn_of_each(&publication.warnings);
    TRY(error);
    if (publication.outcome == PUBLISH_WITHHELD)
        return error_new(
            "the inputs hold next to no counts, so %s stays as it is; name another directory",
            options->output);
    if (!options->quiet) {
        overview_print_ranking(options->output, profile, &conversion->results);
        overview_print_old_set(&publication);
        for (size_t i = 0; i < ROWS_SHOWN && i < conversion->results.count; i++)
            fleet_describe(conversion->results.items[i].binary, conversion->results.items[i].name);
    }
    overview_print_losses(&profile->counters);
    if (!options->quiet)
        advice_print(options->output, &conversion->results);
    bool lacks_source = advice_report_lack_of_source(&conversion->results, options->formats);
    vector_each (result, &conversion->results) {
        if (result->files.count && !lacks_source)
            return NULL;
    }
    return error_new("%s got a profile; %s/" SUMMARY_FILE_NAME
                     " says why for each, and " RAW_FILE_NAME " keeps the counts",
                     lacks_source ? "not every binary" : "no binary", options->output);
}

static struct error *merge_named(struct conversion *conversion)
{
    const struct options *options = conversion->options;
    if (!options->output || options->heatmap || options->show_density)
        return error_new(".fdata inputs have no ranges, and can only be merged, with -o");
    AUTO(string_list_free) string_list written = {0};
    TRY(write_merged(conversion, NULL, &written));
    if (!options->quiet)
        console_say("wrote %s: %zu lines", options->output, conversion->loaded->named.counts.count);
    return NULL;
}

static struct error *write_profiles(struct conversion *conversion, const struct inputs *inputs)
{
    const struct options *options = conversion->options;
    size_t named = conversion->loaded->fdata_inputs;
    if (named && (options->writes_raw || options->formats & ~format_bit(&FDATA_FORMAT)))
        return error_new(
            ".fdata inputs have names and no addresses, so they can be merged into .fdata only");
    if (named + conversion->loaded->empty_inputs == options->paths.count)
        return merge_named(conversion);
    if (named && !inputs->binary)
        return error_new("an .fdata does not say which binary it is of; name that too");
    if (!inputs->binary && options->formats && options->output)
        return convert_all(conversion);
    if (options->writes_raw && options->output)
        TRY(write_raw(conversion));
    if (inputs->binary)
        return convert_one(conversion, inputs->binary);
    ranking_build(&conversion->loaded->profile, &conversion->results);
    overview_print_losses(&conversion->loaded->profile.counters);
    return NULL;
}

struct error *write_outputs(const struct options *options, struct inputs *inputs)
{
    struct loaded *loaded = &inputs->loaded;
    AUTO_FREE char *formats = text_join(&loaded->formats, ", "),
                   *events = text_join(&loaded->events, ", ");
    struct conversion conversion = {
        options, loaded, inputs->later_build,
        .run = {.target = "recording",
                .source = formats,
                .reason = "converted",
                .event = *events ? events : NULL,
                .kernel = options->input.reading.kernel ||
                          (inputs->image && elf_image_is_kernel(inputs->image))}};
    const counter_set *counters = &loaded->profile.counters;
    if (!options->quiet && !options->input.reading.plain &&
        counters_get(counters, COUNTER_SAMPLES_SEEN) &&
        !counters_get(counters, COUNTER_BRANCHES_SEEN))
        console_say("note: the input has no branch stacks, so it is converted as plain samples");
    if (!options->quiet && counters_get(counters, COUNTER_OTHER_EVENTS) &&
        !options->input.reading.event)
        console_say("note: of several events, %s was counted; --event chooses another", events);
    struct error *error = write_profiles(&conversion, inputs);
    AUTO(output_file_deinit) struct output_file summary = {0};
    struct error *summary_error =
        options->summary ? output_file_open(&summary, options->summary) : NULL;
    if (summary.stream) {
        summary_write(summary.stream, &conversion.run, &loaded->profile, &conversion.results);
        summary_error = output_file_commit(&summary);
    }
    result_list_free(&conversion.results);
    return error_first(error, summary_error);
}
