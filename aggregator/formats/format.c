#include "aggregator/formats/format.h"

#include "aggregator/formats/fdata.h"
#include "aggregator/formats/preagg.h"

static void write_preagg(FILE *out, struct linked_profile *linked, const edge_list *edges)
{
    (void)edges;
    preagg_write(out, linked);
}

const struct format FORMATS[] = {
    {FORMAT_FDATA, "fdata", ".fdata", fdata_write},
    {FORMAT_PREAGG, "preagg", ".preagg", write_preagg},
    {0},
};

const struct format *format_of_file(const char *name)
{
    const char *extension = strrchr(name, '.');
    for (const struct format *format = FORMATS; extension && format->bit; format++) {
        if (strcmp(extension, format->extension) == 0)
            return format;
    }
    return NULL;
}

struct error *format_set_parse(const char *list, format_set *set)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        const struct format *format = FORMATS;
        while (format->bit && strcmp(name, format->name) != 0)
            format++;
        if (!format->bit) {
            struct error *error = error_new("unknown format '%s'; choose from", name);
            for (format = FORMATS; format->bit; format++)
                error = error_append(error, "%s %s", format == FORMATS ? "" : ",", format->name);
            return error;
        }
        *set |= format->bit;
    }
    return NULL;
}
