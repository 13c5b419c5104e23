#include "aggregator/formats/fdata_read.h"

#include "base/lines.h"
#include "base/text.h"

static bool is_header(const char *line, const char *word)
{
    return text_starts_with(line, word) && strchr(" \t", line[strlen(word)]);
}

// Takes the escapes out in place.
static char *read_name(char **at)
{
    char *name = *at + strspn(*at, " \t"), *in = name, *out = name;
    for (; *in && *in != ' ' && *in != '\t'; in++) {
        in += *in == '\\' && in[1];
        *out++ = *in;
    }
    *at = in + (*in != '\0');
    *out = '\0';
    return name;
}

static bool read_site(char **at, struct symbolized_site *site)
{
    static const enum symbolized_kind kinds[] = {SITE_UNKNOWN,      SITE_CODE, SITE_CODE,
                                                 SITE_UNKNOWN_DATA, SITE_DATA, SITE_DATA};
    uint64_t kind;
    if (!line_number(at, 10, &kind) || kind >= COUNT_OF(kinds))
        return false;
    site->kind = kinds[kind];
    site->name = read_name(at);
    return line_number(at, 16, &site->offset);
}

bool fdata_recognises(const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    char *at = copy;
    struct symbolized_site site;
    uint64_t number;
    return is_header(line, "no_lbr") || is_header(line, "boltedcollection") ||
           (read_site(&at, &site) && line_number(&at, 10, &number) && !strstr(line, "/0x"));
}

static bool read_number(char **at, uint64_t *value)
{
    return line_number(at, 10, value) && *value <= INT64_MAX;
}

struct error *fdata_add_line(struct symbolized_profile *profile, char *line)
{
    if (is_header(line, "boltedcollection")) {
        profile->bolted = true;
        return NULL;
    }
    if (is_header(line, "no_lbr")) {
        line_word(&line);
        line += strspn(line, " \t");
        if (*line && !profile->event)
            profile->event = xstrdup(line);
        profile->has_samples = true;
        return profile->has_branches
                   ? error_new("plain samples follow branches, and one .fdata cannot mix them")
                   : NULL;
    }
    struct symbolized_count count = {0};
    bool valid = read_site(&line, &count.from), is_memory = count.from.kind >= SITE_UNKNOWN_DATA;
    if (is_memory || !profile->has_samples)
        valid = valid && read_site(&line, &count.to) &&
                is_memory == (count.to.kind >= SITE_UNKNOWN_DATA);
    if (!is_memory && !profile->has_samples)
        valid = valid && read_number(&line, &count.mispredicts);
    if (!valid || !read_number(&line, &count.count) || *line)
        return error_new("this is not a line of this .fdata, which looks like '%s'",
                         profile->has_samples ? "1 main 1a 25" : "1 main 1a 1 work 0 3 25");
    profile->has_branches |= !is_memory && !profile->has_samples;
    symbolized_profile_count(profile, count);
    return NULL;
}
