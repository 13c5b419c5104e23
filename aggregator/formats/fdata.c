#include "aggregator/formats/fdata.h"

#include <inttypes.h>

static void write_site(FILE *out, struct named_site site)
{
    // The format has no way to hold a newline.
    if (strchr(site.name, '\n'))
        site = (struct named_site){.name = "[unknown]"};
    fputc('0' + (int)site.kind, out);
    fputc(' ', out);
    for (const char *rest = site.name; *rest;) {
        rest += fwrite(rest, 1, strcspn(rest, " \\"), out);
        if (ferror(out))
            return;
        if (*rest)
            fprintf(out, "\\%c", *rest++);
    }
    fprintf(out, " %" PRIx64 " ", site.offset);
}

void fdata_write_named(FILE *out, struct named_profile *profile)
{
    named_profile_tidy(profile);
    // BOLT reads these two in this order only.
    if (profile->has_samples)
        fprintf(out, "no_lbr%s%s\n", profile->event ? " " : "", profile->event ?: "");
    if (profile->bolted)
        fputs("boltedcollection\n", out);
    vector_each (count, &profile->counts) {
        write_site(out, count->from);
        if (count->to.name)
            write_site(out, count->to);
        if (count->to.name && count->from.kind < NAMED_UNKNOWN_DATA)
            fprintf(out, "%" PRIu64 " ", count->mispredicts);
        fprintf(out, "%" PRIu64 "\n", count->count);
    }
}

void fdata_write(FILE *out, struct linked_profile *linked, const edge_list *edges)
{
    AUTO(named_profile_clear) struct named_profile named = {0};
    error_free(named_profile_add_linked(&named, linked, edges)); // one binary never mixes kinds
    fdata_write_named(out, &named);
}
