#include "aggregator/formats/format.h"

#include "aggregator/formats/autofdo.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/llvm_text.h"
#include "aggregator/formats/preagg.h"
#include "base/text.h"

static const struct format *const FORMATS[] = {&FDATA_FORMAT, &PREAGG_FORMAT, &LLVM_TEXT_FORMAT,
                                               &AUTOFDO_FORMAT};

format_set format_bit(const struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (FORMATS[i] == format)
            return 1U << i;
    }
    return 0;
}

const struct format *format_next(format_set set, const struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (set & 1U << i && 1U << i > format_bit(format))
            return FORMATS[i];
    }
    return NULL;
}

const struct format *format_of_file(const char *name)
{
    const char *extension = strrchr(name, '.');
    format_each (format, ALL_FORMATS) {
        if (extension && strcmp(extension, format->extension) == 0)
            return format;
    }
    return NULL;
}

static const struct format *format_named(const char *name)
{
    format_each (format, ALL_FORMATS) {
        if (strcmp(name, format->name) == 0)
            return format;
    }
    return NULL;
}

char *format_names(void)
{
    AUTO(string_list_free) string_list names = {0};
    format_each (format, ALL_FORMATS)
        vector_push(&names, xstrdup(format->name));
    return text_join(&names, ", ");
}

struct error *format_set_parse(const char *list, format_set *set)
{
    AUTO_FREE char *copy = xstrdup(list), *names = format_names();
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        const struct format *format = format_named(name);
        if (!format)
            return error_new("unknown format '%s'; choose from %s", name, names);
        *set |= format_bit(format);
    }
    return NULL;
}

format_set format_set_of_files(const string_list *names)
{
    format_set set = 0;
    vector_each (name, names)
        set |= format_bit(format_of_file(*name));
    return set;
}

bool format_set_has_compiler(format_set set)
{
    format_each (format, set) {
        if (format->compiler)
            return true;
    }
    return false;
}

bool format_set_has_contexts(format_set set)
{
    format_each (format, set) {
        if (format->has_contexts)
            return true;
    }
    return false;
}
