// The libFuzzer targets. P2B_FUZZ_TARGET chooses one, and P2B_FUZZ_BINARY is the program that its
// inputs are about. tools/fuzz sets both.
#include "aggregator/formats/fdata.h"
#include "aggregator/formats/raw.h"
#include "base/file.h"
#include "collector/perf/events/ring_set.h"
#include "collector/perf/spe/packets.h"
#include "collector/recordings/load.h"
#include "elf/sections.h"
#include "tests/fuzz/exercise.h"

#include <sys/mman.h>
#include <zlib.h>

enum {
    RING_BYTES = 16384,
};

static struct elf_image *specimen;
static int scratch;
static char *scratch_name;

static void must(bool condition)
{
    if (!condition)
        abort();
}

static void put(size_t offset, const void *bytes, size_t size)
{
    must(pwrite(scratch, bytes, size, (off_t)offset) == (ssize_t)size);
}

static void load(struct reading_options options)
{
    options.binary = specimen;
    AUTO(reading_deinit) struct reading reading;
    reading_init(&reading, &options);
    AUTO_ERROR struct error *error = load_input(&reading, scratch_name);
    if (error)
        return;
    exercise_profile(&reading.profile, specimen);
    FILE *out = fopen("/dev/null", "we");
    must(out);
    fdata_write_symbolized(out, &reading.named);
    fclose(out);
}

static void fuzz_input(const uint8_t *bytes, size_t size)
{
    put(0, bytes, size);
    load((struct reading_options){.call_chains = true, .kernel = size % 7 == 0});
}

static void fuzz_unsymbolized(const uint8_t *bytes, size_t size)
{
    put(0, bytes, size);
    load((struct reading_options){.is_unsymbolized = true});
}

// With its checksum mended, or hardly any input would get past that.
static void fuzz_raw(const uint8_t *bytes, size_t size)
{
    uint32_t checksum = (uint32_t)crc32(0, bytes, (unsigned)size);
    put(0, bytes, size);
    put(size, &checksum, sizeof checksum);
    load((struct reading_options){0});
}

// Three words of layout, then records, which wrap at a place that the size decides.
static void fuzz_ring(const uint8_t *bytes, size_t size)
{
    struct cursor in = cursor_over(bytes, size);
    struct ring_member member = {dup(scratch), .carries_mappings = true};
    member.layout.sample_type = cursor_u64(&in);
    member.layout.read_format = cursor_u64(&in);
    member.layout.branch_sample_type = cursor_u64(&in);
    member.layout.sample_id_all = member.duplicates.possible = size % 16 < 8;
    must(ftruncate(scratch, getpagesize() + RING_BYTES) == 0);
    must(!ring_map(&member.ring, member.fd, RING_BYTES / (size_t)getpagesize()));
    struct perf_event_mmap_page *control = member.ring.control;
    member.ring.tail = member.ring.position = control->data_tail = control->data_head =
        RING_BYTES - size / 16 * 8 % RING_BYTES;
    for (size_t left = RING_BYTES; left && cursor_left(&in); left--)
        ((uint8_t *)member.ring.data)[control->data_head++ % RING_BYTES] =
            (uint8_t)cursor_uint(&in, 1);
    AUTO(ring_set_clear) ring_set rings = {0};
    vector_push(&rings, member);

    AUTO(reading_deinit) struct reading reading;
    reading_init(&reading, &(struct reading_options){.binary = specimen, .call_chains = true});
    struct event_sink sink = reading_sink(&reading);
    ring_set_drain(&rings, &sink);
    aggregator_finish(&reading.counting.aggregator);
    exercise_profile(&reading.profile, specimen);
}

static void fuzz_spe(const uint8_t *bytes, size_t size)
{
    AUTO(reading_deinit) struct reading reading;
    reading_init(&reading, &(struct reading_options){.binary = specimen});
    struct event_sink sink = reading_sink(&reading);
    event_emit(&sink, &(struct event){.kind = EVENT_MAP,
                                      .pid = 1,
                                      .map = {.size = 1 << 20, .path = "/app", .build_id = ""}});
    struct spe_stream stream = {cursor_over(bytes, size), size};
    for (struct spe_record record; spe_next_record(&stream, &record, &sink);)
        spe_record_emit(&record, 1, 0, size % 7 == 0, &sink);
    aggregator_finish(&reading.counting.aggregator);
    exercise_profile(&reading.profile, specimen);
}

static void fuzz_elf(const uint8_t *bytes, size_t size)
{
    put(0, bytes, size);
    exercise_file(scratch_name);
}

// The specimen, with the input in place of one section.
static void fuzz_section(const char *name, const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *file = NULL;
    size_t file_size = 0;
    must(!file_read_all(specimen->fd, SIZE_MAX, &file, &file_size));
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(specimen->fd);
    struct elf_section section;
    GElf_Ehdr header;
    must(gelf_getehdr(elf, &header) && elf_section_named(elf, name, &section));
    section.header.sh_offset = (file_size + 7) / 8 * 8;
    section.header.sh_size = size;
    put(0, file, file_size);
    put(header.e_shoff + elf_ndxscn(section.handle) * header.e_shentsize, &section.header,
        sizeof section.header);
    put(section.header.sh_offset, bytes, size);
    exercise_file(scratch_name);
}

static const struct target {
    const char *name;
    void (*run)(const uint8_t *bytes, size_t size);
    const char *section;
} TARGETS[] = {
    {"perf_data", .run = fuzz_input},
    {"perf_script", .run = fuzz_input},
    {"preagg", .run = fuzz_input},
    {"fdata", .run = fuzz_input},
    {"unsymbolized", .run = fuzz_unsymbolized},
    {"p2b", .run = fuzz_raw},
    {"ring", .run = fuzz_ring},
    {"spe", .run = fuzz_spe},
    {"elf", .run = fuzz_elf},
    {"bat", .section = ".note.bolt_bat"},
    {"probes", .section = ".pseudo_probe"},
    {"lines", .section = ".debug_line"},
};

// libelf 0.188 leaks the string table of some damaged files.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct target *target = TARGETS;
    if (!specimen) {
        while (strcmp(target->name, getenv("P2B_FUZZ_TARGET") ?: "") != 0)
            must(++target < TARGETS + COUNT_OF(TARGETS));
        must(!elf_image_open(getenv("P2B_FUZZ_BINARY") ?: "", &specimen));
        scratch = memfd_create("input", MFD_CLOEXEC);
        scratch_name = xasprintf("/proc/self/fd/%d", scratch);
    }
    must(ftruncate(scratch, 0) == 0);
    if (target->section)
        fuzz_section(target->section, bytes, size);
    else
        target->run(bytes, size);
    return 0;
}
