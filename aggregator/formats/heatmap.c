#include "aggregator/formats/heatmap.h"

#include "base/output_file.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    COLUMNS = 256,
    LONGEST_GAP = 32, // of empty rows; a longer one is left out
    LEVELS = 6,
    WHITE = 37,
    RULER_ROWS = 5,
};

static const int COLOURS[LEVELS] = {WHITE, WHITE, 36, 32, 33, 31};

struct painter {
    FILE *out;
    int colour;
    uint64_t limits[LEVELS]; // the highest count of each level
};

static void paint(struct painter *painter, int colour, char letter)
{
    if (colour != painter->colour)
        fprintf(painter->out, "\033[0;%dm", colour);
    painter->colour = colour;
    if (letter)
        fputc(letter, painter->out);
}

static void paint_count(struct painter *painter, uint64_t count, char letter)
{
    int level = 0;
    while (level < LEVELS - 1 && count > painter->limits[level])
        level++;
    paint(painter, COLOURS[level], (char)(level ? letter - 'a' + 'A' : letter));
}

static void write_legend(struct painter *painter, const struct heat *heat)
{
    uint64_t highest = 0;
    vector_each (bucket, &heat->buckets)
        highest = bucket->count > highest ? bucket->count : highest;
    fputs("\033[0;40m\033[0;37mLegend:\n\nRanges:\n", painter->out);
    for (int level = 0; level < LEVELS; level++) {
        uint64_t below = level ? painter->limits[level - 1] : 0;
        uint64_t limit = (uint64_t)pow((double)highest, (level + 1.0) / LEVELS);
        painter->limits[level] = limit > below ? limit : below + 1;
        fputs("  ", painter->out);
        paint(painter, COLOURS[level], level ? 'O' : 'o');
        paint(painter, WHITE, 0);
        fprintf(painter->out, " : (%" PRIu64 ", %" PRIu64 "]\n", below, painter->limits[level]);
    }
}

// Each column's offset, to be read downwards.
static void write_ruler(FILE *out, uint64_t bucket_bytes)
{
    for (int shift = 4 * (RULER_ROWS - 1); shift >= 0; shift -= 4) {
        fputs("            ", out);
        for (uint64_t column = 0, last = UINT64_MAX; column < COLUMNS; column++) {
            uint64_t digit = column * bucket_bytes >> shift & 0xf;
            fputc(digit == last ? ' ' : "0123456789abcdef"[digit], out);
            last = digit;
        }
        fputc('\n', out);
    }
}

static void write_map(FILE *out, const struct heat *heat)
{
    struct painter painter = {.out = out, .colour = WHITE};
    write_legend(&painter, heat);
    write_ruler(out, heat->bucket_bytes);
    uint64_t row_bytes = COLUMNS * heat->bucket_bytes, row = 0;
    for (size_t i = 0; i < heat->buckets.count; row++) {
        uint64_t next_hit = heat->buckets.items[i].start.v / row_bytes;
        if (i && next_hit - row >= LONGEST_GAP)
            fputc('\n', out);
        if (!i || next_hit - row >= LONGEST_GAP)
            row = next_hit;
        fprintf(out, "0x%08" PRIx64 ": ", row * row_bytes);
        for (uint64_t column = 0; column < COLUMNS; column++) {
            const struct heat_bucket *bucket = &heat->buckets.items[i];
            if (i == heat->buckets.count ||
                bucket->start.v != row * row_bytes + column * heat->bucket_bytes) {
                paint(&painter, WHITE, '.');
                continue;
            }
            const struct heat_section *section = heat_section_of(heat, bucket->start);
            paint_count(&painter, bucket->count,
                        (char)(section && section->start.v <= bucket->start.v
                                   ? 'a' + (section - heat->sections.items) % 26
                                   : 'o'));
            i++;
        }
        paint(&painter, WHITE, '\n');
    }
}

static void write_distribution(FILE *out, const struct heat *heat)
{
    AUTO_FREE uint64_t *counts = heat_ranked_counts(heat);
    fputs("Bucket counts, Size (KB), CDF (%)\n", out);
    for (uint64_t taken = 1, sum = 0; taken <= heat->buckets.count; taken++) {
        sum += counts[taken - 1];
        fprintf(out, "%" PRIu64 ", %.4f, %.4f\n", taken,
                (double)(taken * heat->bucket_bytes) / 1024,
                100 * (double)sum / (double)heat->total);
    }
}

static void write_section(FILE *out, const struct heat *heat, const struct heat_section *section)
{
    AUTO_FREE char *name = text_csv_field(section->name);
    double count = (double)section->count,
           used = (double)section->buckets_hit / (double)section->buckets;
    fprintf(out, "%s, 0x%" PRIx64 ", 0x%" PRIx64 ", %.4f, %.4f, %.4f\n", name, section->start.v,
            section->end.v, 100 * count / (double)(heat->total ?: 1), 100 * used,
            count / (double)(heat->total - heat->unmapped ?: 1) * used);
}

static void write_sections(FILE *out, const struct heat *heat)
{
    fputs("Section Name, Begin Address, End Address, Percentage Hotness, Utilization Pct, "
          "Partition Score\n",
          out);
    vector_each (section, &heat->sections)
        write_section(out, heat, section);
    if (heat->hot_text.end.v > heat->hot_text.start.v)
        write_section(out, heat, &heat->hot_text);
    if (heat->unmapped)
        fprintf(out, "[unmapped], 0x0, 0x0, %.4f, 0, 0\n",
                100 * (double)heat->unmapped / (double)heat->total);
}

static const struct {
    const char *suffix;
    uint64_t bucket_bytes;
    void (*write)(FILE *out, const struct heat *heat);
} FILES[] = {
    {"", HEAT_LINE_BYTES, write_map},
    {"-4096", 4096, write_map},
    {"-262144", 262144, write_map},
    {".csv", HEAT_LINE_BYTES, write_distribution},
    {"-section-hotness.csv", HEAT_LINE_BYTES, write_sections},
};

void heatmap_list_files(const char *path, string_list *paths)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        vector_push(paths, xasprintf("%s%s", path, FILES[i].suffix));
}

struct error *heatmap_write(const char *path, const struct heat *heat)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        AUTO_FREE char *name = xasprintf("%s%s", path, FILES[i].suffix);
        AUTO(output_file_deinit) struct output_file file = {0};
        TRY(output_file_open(&file, name));
        AUTO(heat_deinit) struct heat coarse;
        heat_coarsen(&coarse, heat, FILES[i].bucket_bytes);
        FILES[i].write(file.stream, &coarse);
        TRY(output_file_commit(&file));
    }
    return NULL;
}
