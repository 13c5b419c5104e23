#include "aggregator/formats/preagg_read.h"

#include "aggregator/formats/preagg.h"
#include "aggregator/model/build_id.h"
#include "base/lines.h"
#include "base/text.h"

#include <math.h>

static const struct record_kind {
    const char *example;
    int addresses;
    uint64_t entry; // for a range, which has no branch: how it was entered
} KINDS[] = {
    {"B 401000 401020 25 3", 2, 0},
    {"T 401000 401020 401040 25", 3, 0},
    {"R 401000 401020 401040 25", 3, 0},
    {"F 401020 401040 25", 2, RUN_FROM_WITHIN},
    {"f 401020 401040 25", 2, RUN_FROM_ELSEWHERE},
    {"r 401020 401040 25", 2, RUN_AFTER_RETURN},
    {"S 401020 25", 1, 0},
    {"E cycles", 0, 0},
};

static const struct record_kind *kind_of(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (line[0] == KINDS[i].example[0] && (line[1] == ' ' || line[1] == '\t'))
            return &KINDS[i];
    }
    return NULL;
}

bool preagg_recognises(const char *line)
{
    line += strspn(line, " \t");
    const struct record_kind *kind = kind_of(line);
    if (!kind)
        return false;
    const char *field = line + 1 + strspn(line + 1, " \t");
    size_t length = strcspn(field, " \t");
    return kind->addresses ? strspn(field, "0123456789abcdefABCDEFxX:") == length : !field[length];
}

// [BUILD ID: or X:]HEX
static bool read_address(char **at, const struct elf_image *image, file_off *offset)
{
    char *word = line_word(at), *colon = word ? strchr(word, ':') : NULL;
    offset->v = NO_OFFSET;
    if (!word || strcmp(word, "-1") == 0)
        return word;
    if (colon)
        *colon = '\0';
    char *digits = colon ? colon + 1 : word;
    link_addr address;
    if (!line_number(&digits, 16, &address.v))
        return false;
    if (address.v && (!colon || build_id_matches(word, image->build_id)))
        elf_image_file_offset(image, address, offset);
    return true;
}

static void account(struct profile *profile, const char *kind, bool used, uint64_t count)
{
    char name[64];
    snprintf(name, sizeof name, "%s.seen", kind);
    counters_add(&profile->counters, name, count);
    snprintf(name, sizeof name, used ? "%s.used" : "%s.dropped.unmapped", kind);
    counters_add(&profile->counters, name, count);
}

static struct trace_key key_of(const struct record_kind *kind, const file_off *places)
{
    if (kind->entry)
        return (struct trace_key){{kind->entry}, places[0], places[1]};
    struct trace_key key = {places[0], places[1], places[2]};
    // A return from outside the binary cannot be decoded, so keep what the record says.
    if (kind->example[0] == 'R' && key.from.v == NO_OFFSET)
        key.from.v = RUN_AFTER_RETURN;
    return key;
}

void preagg_add_trace(struct profile *profile, struct binary *binary, struct trace trace)
{
    struct trace_key key = trace.key;
    bool has_range = key.to.v != NO_OFFSET && key.end.v != NO_OFFSET;
    bool has_branch = trace_has_branch(key) && (key.from.v != NO_OFFSET || key.to.v != NO_OFFSET);
    if (trace_has_branch(key))
        account(profile, "branches", has_branch, trace.observed);
    if (has_range || !trace_has_branch(key))
        account(profile, "ranges", has_range, trace.observed);
    trace.key.end.v = has_range ? key.end.v : NO_OFFSET;
    if (!has_branch && !has_range)
        return;
    trace.seen_in = stack_id_of_sum(trace.observed);
    binary->presummed = count_add(binary->presummed, trace.observed, 1);
    trace_table_add_trace(&binary->traces, trace);
}

static void take_note(struct preagg_reader *reader, uint64_t address)
{
    uint64_t value = address & PREAGG_VALUE_MASK;
    if (address >> PREAGG_VALUE_BITS == PREAGG_NOTE_WORTH)
        reader->worth = value;
    else if (address >> PREAGG_VALUE_BITS == PREAGG_NOTE_WEIGHT)
        reader->weight = (double)value / PREAGG_WEIGHT_SCALE;
}

// Several texts may have been joined, each with its own notes.
static uint64_t factor_for(const struct preagg_reader *reader, struct binary *binary, bool is_plain)
{
    struct worth worth = reader->worth ? (struct worth){reader->worth, reader->worth}
                                       : worth_at((struct rate){0}, 0);
    return is_plain ? binary_share_worth(binary, (struct worth){0, worth.nanoseconds}).nanoseconds
                    : binary_share_worth(binary, (struct worth){worth.executions, 0}).executions;
}

static uint64_t observed_of(const struct preagg_reader *reader, uint64_t count)
{
    return reader->weight > 1 ? (uint64_t)fmax(round((double)count / reader->weight), 1) : count;
}

struct error *preagg_add_line(struct preagg_reader *reader, char *line)
{
    struct profile *profile = reader->profile;
    const struct elf_image *image = reader->image;
    line += strspn(line, " \t");
    const struct record_kind *kind = kind_of(line++);
    if (!kind)
        return error_new(
            "this is not a pre-aggregated record, which starts with B, F, f, r, T, R, S or E");
    if (!kind->addresses)
        return NULL;
    uint64_t outside = text_starts_with(line, " X:") ? strtoull(line + strlen(" X:"), NULL, 16) : 0;
    file_off places[] = {{NO_OFFSET}, {NO_OFFSET}, {NO_OFFSET}};
    bool valid = true;
    for (int i = 0; i < kind->addresses; i++)
        valid = valid && read_address(&line, image, &places[i]);
    uint64_t count = 0, mispredicts = 0;
    valid = valid && line_number(&line, 10, &count) && count <= INT64_MAX;
    if (valid && (kind->example[0] == 'B' || (kind->addresses == 3 && *line)))
        valid = line_number(&line, 10, &mispredicts);
    if (!valid || *line)
        return error_new("this is not a pre-aggregated record, which looks like '%s'",
                         kind->example);
    if (mispredicts > count)
        return error_new("it has more mispredicts than branches; the count comes first");
    if (!count) {
        take_note(reader, outside);
        return NULL;
    }
    uint64_t observed = observed_of(reader, count);
    struct binary_id id = binary_id_of(image);
    struct binary *binary = profile_binary(profile, &id, image->path);
    uint64_t factor = factor_for(reader, binary, kind->addresses == 1);
    count = count_add(0, count, factor);
    mispredicts = count_add(0, mispredicts, factor);
    if (kind->addresses > 1) {
        preagg_add_trace(
            profile, binary,
            (struct trace){key_of(kind, places), count, mispredicts, .observed = observed});
        return NULL;
    }
    account(profile, "samples", places[0].v != NO_OFFSET, observed);
    if (places[0].v != NO_OFFSET) {
        binary->samples += observed;
        trace_table_add_trace(&binary->plain_samples, (struct trace){plain_sample_key(places[0]),
                                                                     count, .observed = observed});
    }
    return NULL;
}
