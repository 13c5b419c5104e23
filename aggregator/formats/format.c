#include "aggregator/formats/format.h"

#include "aggregator/formats/autofdo.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/llvm_text.h"
#include "aggregator/formats/preagg.h"

static void write_fdata(FILE *out, struct resolved_binary *resolved)
{
    fdata_write(out, &resolved->linked, &resolved->edges);
}

static void write_preagg(FILE *out, struct resolved_binary *resolved)
{
    preagg_write(out, &resolved->linked);
}

static void write_llvm(FILE *out, struct resolved_binary *resolved)
{
    llvm_text_write(out, &resolved->source);
}

static void write_gcc(FILE *out, struct resolved_binary *resolved)
{
    autofdo_write(out, &resolved->source);
}

const struct format FORMATS[] = {
    {FORMAT_FDATA, "fdata", ".fdata", write_fdata},
    {FORMAT_PREAGG, "preagg", ".preagg", write_preagg},
    {FORMAT_LLVM, "llvm", ".prof", write_llvm},
    {FORMAT_GCC, "gcc", ".afdo", write_gcc},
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

format_set format_set_of_files(const string_list *names)
{
    format_set set = 0;
    vector_each (name, names)
        set |= format_of_file(*name) ? format_of_file(*name)->bit : 0;
    return set;
}
