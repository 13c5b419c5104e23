#include "tools/convert/outputs.h"

#include "aggregator/formats/fdata.h"
#include "aggregator/formats/heatmap.h"
#include "aggregator/formats/yaml.h"

#include <libgen.h>

char *outputs_path_for(const struct options *options, const char *extension)
{
    const char *output = options->output, *dot = strrchr(output, '.');
    if (options->yaml && strcmp(extension, YAML_FORMAT.extension) == 0)
        return xstrdup(options->yaml);
    format_set sharing = options->formats & ~(options->yaml ? format_bit(&YAML_FORMAT) : 0);
    if (__builtin_popcount(sharing) + options->writes_raw == 1)
        return xstrdup(output);
    bool has_extension = format_of_file(output) || (dot && strcmp(dot, ".p2b") == 0);
    return xasprintf("%.*s%s", (int)(has_extension ? (size_t)(dot - output) : strlen(output)),
                     output, extension);
}

// The file need not exist yet. NULL for a device or a pipe, which several outputs may share.
static char *canonical_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
    AUTO_FREE char *copy = xstrdup(path), *directory = realpath(dirname(copy), NULL);
    if (!directory || strcmp(path, "-") == 0)
        return NULL;
    const char *slash = strrchr(path, '/');
    return xasprintf("%s/%s", directory, slash ? slash + 1 : path);
}

// `places` collects the canonical paths of the outputs, to catch two with the same one.
static struct error *check_file(const struct options *options, const char *path,
                                enum output_kind kind, string_list *places)
{
    TRY(inputs_check_output(&options->paths, path, kind));
    AUTO_FREE char *place = canonical_path(path);
    size_t before = places->count;
    if (place)
        string_set_add(places, place);
    return place && places->count == before
               ? error_new("two outputs would go to %s; give each a name of its own", path)
               : NULL;
}

static struct error *check_profiles(const struct options *options, string_list *places)
{
    // With no binary the output is a directory, unless all inputs turn out to be .fdata.
    if (!options->input.binary && options->formats) {
        struct stat status;
        bool is_file = stat(options->output, &status) == 0 && S_ISREG(status.st_mode);
        return is_file ? check_file(options, options->output, OUTPUT_FDATA, places) : NULL;
    }
    format_each (format, options->formats) {
        AUTO_FREE char *path = outputs_path_for(options, format->extension);
        TRY(check_file(options, path, format == &FDATA_FORMAT ? OUTPUT_FDATA : OUTPUT_OTHER,
                       places));
    }
    AUTO_FREE char *raw = options->writes_raw ? outputs_path_for(options, ".p2b") : NULL;
    return raw ? check_file(options, raw, OUTPUT_RAW, places) : NULL;
}

struct error *outputs_check(const struct options *options)
{
    AUTO(string_list_free) string_list places = {0}, others = {0};
    if (options->output)
        TRY(check_profiles(options, &places));
    if (options->heatmap)
        heatmap_list_files(options->heatmap, &others);
    if (options->summary)
        vector_push(&others, xstrdup(options->summary));
    vector_each (path, &others)
        TRY(check_file(options, *path, OUTPUT_OTHER, &places));
    return NULL;
}
