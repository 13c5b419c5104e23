#include "aggregator/formats/format.h"

#include "aggregator/formats/autofdo.h"
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/llvm_binary.h"
#include "aggregator/formats/llvm_text.h"
#include "aggregator/formats/pprof.h"
#include "aggregator/formats/preagg.h"
#include "aggregator/formats/propeller.h"
#include "aggregator/formats/yaml.h"
#include "base/text.h"

static const struct format *const FORMATS[] = {
    &FDATA_FORMAT,
    &PREAGG_FORMAT,
    &YAML_FORMAT,
    &LLVM_TEXT_FORMAT,
    &LLVM_BINARY_FORMAT,
    &AUTOFDO_FORMAT,
    &PROPELLER_CLUSTERS_FORMAT,
    &PROPELLER_ORDER_FORMAT,
    &PPROF_FORMAT,
};

bool format_write(const struct format *format, FILE *out, struct format_input *input)
{
    struct error *objection = format->write(out, input);
    bool is_written = !objection;
    input->objection = error_first(input->objection, objection);
    return is_written;
}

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

static format_set formats_named(const char *name)
{
    format_set set = 0;
    format_each (format, ALL_FORMATS)
        set |= strcmp(name, format->name) == 0 ? format_bit(format) : 0;
    return set;
}

char *format_names(void)
{
    AUTO(string_list_free) string_list names = {0};
    format_each (format, ALL_FORMATS) {
        if (format == format_next(formats_named(format->name), NULL))
            vector_push(&names, xstrdup(format->name));
    }
    return text_join(&names, ", ");
}

struct error *format_set_parse(const char *list, format_set *set)
{
    AUTO_FREE char *copy = xstrdup(list), *names = format_names();
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        format_set named = formats_named(name);
        if (!named)
            return error_new("unknown format '%s'; choose from %s", name, names);
        format_each (format, named)
            TRY(format->check_tools ? format->check_tools() : NULL);
        *set |= named;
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
        if (format->compiler || format->needs_build_flags)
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

bool format_set_outlives_build(format_set set)
{
    format_each (format, set) {
        if (!format->outlives_build)
            return false;
    }
    return true;
}
