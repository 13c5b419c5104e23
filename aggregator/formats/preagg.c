#include "aggregator/formats/preagg.h"

#include "aggregator/formats/bolt.h"
#include "aggregator/formats/fdata.h"

#include <inttypes.h>
#include <math.h>

struct line {
    char kind;
    link_addr first, second;
    uint64_t count, mispredicts;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = COMPARE(a->kind, b->kind) ?: COMPARE(a->first.v, b->first.v);
    return order ?: COMPARE(a->second.v, b->second.v);
}

static void write_line(FILE *out, const struct line *line)
{
    fprintf(out, "%c %" PRIx64 " %" PRIx64 " %" PRIu64, line->kind, line->first.v, line->second.v,
            line->count);
    if (line->kind == 'B')
        fprintf(out, " %" PRIu64, line->mispredicts);
    fputc('\n', out);
}

static void write_note(FILE *out, bool is_plain, enum preagg_note note, double value)
{
    uint64_t address =
        (uint64_t)note << PREAGG_VALUE_BITS | (uint64_t)fmin(round(value), PREAGG_VALUE_MASK);
    fprintf(out, "%c X:%" PRIx64 "%s\n", is_plain ? 'S' : 'B', address,
            is_plain ? " 0" : " X:0 0 0");
}

void preagg_write(FILE *out, struct linked_profile *linked)
{
    bool is_plain = linked->samples.count;
    if (is_plain)
        fputs("E " PLAIN_SAMPLE_EVENT "\n", out);
    write_note(out, is_plain, PREAGG_NOTE_WORTH, (double)linked->worth);
    write_note(out, is_plain, PREAGG_NOTE_WEIGHT, PREAGG_WEIGHT_SCALE * linked_mean_weight(linked));
    AUTO_VECTOR VECTOR(struct line) lines = {0};
    vector_each (trace, &linked->traces) {
        if (trace->has_branch)
            vector_push(&lines, (struct line){'B', trace->from.address, trace->to.address,
                                              trace->count, trace->mispredicts});
        if (trace->has_range)
            vector_push(&lines, (struct line){'F', edges_range_start(linked, trace), trace->end,
                                              trace->count, 0});
    }
    vector_sort(&lines, compare_lines);
    for (size_t i = 0; i < lines.count; i++) {
        const struct line *line = &lines.items[i];
        if (i + 1 < lines.count && compare_lines(line, line + 1) == 0) {
            lines.items[i + 1].count += line->count;
            lines.items[i + 1].mispredicts += line->mispredicts;
        } else {
            write_line(out, line);
        }
    }

    vector_each (sample, &linked->samples)
        fprintf(out, "S %" PRIx64 " %" PRIu64 "\n", sample->site.address.v, sample->count);
}

static struct error *write_preagg(FILE *out, const struct format_input *input)
{
    preagg_write(out, &input->resolved->linked);
    return NULL;
}

static const char *find_objection(const struct resolved_binary *resolved)
{
    const struct function_table *table = &resolved->linked.functions;
    if (table->is_bolted && table->bat.count)
        return "preagg needs the original's addresses, which llvm-bolt's table does not give; use "
               "fdata";
    if (table->symbol_source == SYMBOLS_KALLSYMS)
        return "preagg needs link addresses, which only a vmlinux gives";
    return bolt_profile_objection(resolved);
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    bolt_advise(step, path, result->branches ? " --pa" : " --pa --ba", result);
}

const struct format PREAGG_FORMAT = {
    .name = "preagg",
    .extension = ".preagg",
    .preferred = &FDATA_FORMAT,
    .objection = find_objection,
    .write = write_preagg,
    .advise = advise,
};
