#include "aggregator/formats/fdata.h"

#include "aggregator/formats/bolt.h"

// Not by fprintf(), which would take most of the time.
static inline void write_number(FILE *out, uint64_t number, unsigned base, char after)
{
    char text[24], *end = text + sizeof text, *first = end;
    *--first = after;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    fwrite_unlocked(first, 1, (size_t)(end - first), out);
}

static void write_site(FILE *out, struct symbolized_site site)
{
    // The format has no way to hold a newline.
    if (strchr(site.name, '\n'))
        site = (struct symbolized_site){.name = "[unknown]"};
    write_number(out, site.kind, 10, ' ');
    for (const char *rest = site.name; *rest;) {
        size_t plain = strcspn(rest, " \\");
        fwrite_unlocked(rest, 1, plain, out);
        if (*(rest += plain))
            fprintf(out, "\\%c", *rest++);
    }
    putc_unlocked(' ', out);
    write_number(out, site.offset, 16, ' ');
}

void fdata_write_symbolized(FILE *out, struct symbolized_profile *profile)
{
    symbolized_profile_tidy(profile);
    // BOLT reads these two in this order only.
    if (profile->has_samples)
        fprintf(out, "no_lbr%s%s\n", profile->event ? " " : "", profile->event ?: "");
    if (profile->bolted)
        fputs("boltedcollection\n", out);
    vector_each (count, &profile->counts) {
        write_site(out, count->from);
        if (count->to.name)
            write_site(out, count->to);
        if (count->to.name && count->from.kind < SITE_UNKNOWN_DATA)
            write_number(out, count->mispredicts, 10, ' ');
        write_number(out, count->count, 10, '\n');
    }
}

void fdata_write(FILE *out, const struct resolved_binary *resolved)
{
    AUTO(symbolized_profile_clear) struct symbolized_profile named = {0};
    // Cannot fail: one binary never has both branches and plain samples.
    error_free(symbolized_profile_add_linked(&named, &resolved->linked, &resolved->edges));
    fdata_write_symbolized(out, &named);
}

static struct error *write_fdata(FILE *out, const struct format_input *input)
{
    fdata_write(out, input->resolved);
    return NULL;
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    bolt_advise(step, path, "", result);
}

const struct format FDATA_FORMAT = {
    .name = "fdata",
    .extension = ".fdata",
    .objection = bolt_profile_objection,
    .write = write_fdata,
    .advise = advise,
};
