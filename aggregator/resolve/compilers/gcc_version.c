#include "aggregator/resolve/compilers/gcc_version.h"

#include <sys/param.h>

enum {
    NEWEST_CONCEIVABLE = 99,
    // From GCC_MARKS_COPIES on: 8 bits of block, 7 of iterations in one pass, 11 of copy.
    BLOCK_BITS = 8,
    BLOCK_MASK = 0xff,
    MULTIPLICITY_MASK = 0x7f,
    // The format has no more room.
    LARGEST_DISCRIMINATOR = 0xffff,
    // How many blocks of a line get its count, where we cannot tell them apart.
    BLOCKS_OF_A_LINE = 16,
};

#define SHARE_WORTH_A_NOTE 0.1

struct error *gcc_version_parse(const char *text, unsigned *version)
{
    unsigned long major = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789.")] || major < GCC_READS_AUTOFDO ||
        major > NEWEST_CONCEIVABLE)
        return error_new("--gcc-version takes the version of the GCC that will read the profile, "
                         "as gcc -dumpversion prints it, and not '%s'",
                         text);
    *version = (unsigned)major;
    return NULL;
}

unsigned gcc_format_version(unsigned gcc_version)
{
    if (gcc_version >= GCC_READS_FORMAT_3)
        return 3;
    return gcc_version >= GCC_READS_FORMAT_2 ? 2 : 1;
}

unsigned gcc_version_choose(struct debug_info *lines, const run_list *runs, string_list *notes)
{
    double bytes[NEWEST_CONCEIVABLE + 1] = {0}, all = 0;
    vector_each (run, runs) {
        const struct source_function *source = debug_info_function(lines, run->start);
        unsigned builder = source ? MIN(source->scope.gcc_version, NEWEST_CONCEIVABLE) : 0;
        double ran = (double)run->count * (double)(run->end.v - run->start.v + 1);
        bytes[builder] += ran;
        all += ran;
    }
    unsigned chosen = GCC_READS_FORMAT_2;
    for (unsigned version = 1; version < COUNT_OF(bytes); version++) {
        if (bytes[version] > bytes[chosen])
            chosen = version;
    }
    for (unsigned version = 1; version < COUNT_OF(bytes); version++) {
        if (version != chosen && bytes[version] > SHARE_WORTH_A_NOTE * all)
            vector_push(notes, xasprintf("the profile is for GCC %u, but GCC %u built %.0f%% of "
                                         "what ran; for that one, convert it again with "
                                         "--gcc-version %u",
                                         chosen, version, 100 * bytes[version] / all, version));
    }
    return chosen;
}

// Each release numbers the blocks of a line in its own way.
static bool knows_blocks(unsigned builder, unsigned reader)
{
    return builder == reader && reader >= GCC_READS_DISCRIMINATORS;
}

static uint32_t block_of(unsigned builder, uint32_t discriminator)
{
    return builder >= GCC_MARKS_COPIES ? discriminator & BLOCK_MASK
                                       : MIN(discriminator, LARGEST_DISCRIMINATOR);
}

uint32_t gcc_call_discriminator(unsigned builder, unsigned reader, uint32_t discriminator)
{
    return knows_blocks(builder, reader) ? block_of(builder, discriminator) : 0;
}

// A block of the source ran as often as all its copies together, such as a vectorised loop and
// the scalar one that finishes its work.
static void sum_copies(struct record *record)
{
    unsigned builder = record->gcc_version;
    struct record summed = {0};
    vector_each (line, &record->lines) {
        uint32_t discriminator = (uint32_t)line->key;
        uint32_t iterations =
            builder >= GCC_MARKS_COPIES ? discriminator >> BLOCK_BITS & MULTIPLICITY_MASK : 0;
        struct source_line *sum = record_line(
            &summed, source_key_of(source_key_offset(line->key), block_of(builder, discriminator)));
        sum->count += line->count * MAX(iterations, 1);
        source_line_add_targets(sum, line);
    }
    record_clear_lines(record);
    record->lines = summed.lines;
}

// Gives each of a line's first `blocks` blocks the count of its hottest. GCC takes a block that
// has no count for dead.
static void level_blocks(struct record *record, uint32_t blocks)
{
    struct record level = {0};
    vector_each (line, &record->lines) {
        for (uint32_t block = 0; block < (line->count || line->targets.count ? blocks : 1);
             block++) {
            struct source_line *highest =
                record_line(&level, source_key_of(source_key_offset(line->key), block));
            highest->count = MAX(highest->count, line->count);
            source_line_add_targets(highest, line);
        }
    }
    record_clear_lines(record);
    record->lines = level.lines;
}

void gcc_fit_discriminators(struct source_profile *profile)
{
    unsigned reader = profile->gcc_version;
    vector_each (record, &profile->records) {
        sum_copies(*record);
        if (!knows_blocks((*record)->gcc_version, reader))
            level_blocks(*record, reader >= GCC_READS_DISCRIMINATORS ? BLOCKS_OF_A_LINE : 1);
    }
}
