// Segment layouts on which guessing a base address goes wrong.
#include "aggregator/count/aggregator.h"
#include "tests/support/check.h"

#include <elf.h>
#include <stdio.h>

struct load {
    uint64_t address, size, offset;
    bool executable;
};

static char *write_elf(const struct load *loads, uint16_t count, uint64_t alignment)
{
    char *path = scratch_path("layout");
    FILE *out = fopen(path, "we");
    require(out);
    Elf64_Ehdr header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_DYN,
                         .e_machine = EM_AARCH64,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = count};
    fwrite(&header, sizeof header, 1, out);
    for (const struct load *load = loads; load < loads + count; load++) {
        Elf64_Phdr entry = {PT_LOAD,       PF_R | (load->executable ? PF_X : 0),
                            load->offset,  load->address,
                            load->address, load->size,
                            load->size,    alignment};
        fwrite(&entry, sizeof entry, 1, out);
    }
    fclose(out);
    return path;
}

// Maps the file and samples `address`. Returns the link address, or 0 if it does not resolve.
static uint64_t resolve(const char *path, uint64_t start, uint64_t offset, uint64_t address)
{
    struct stat status;
    require(stat(path, &status) == 0);
    AUTO(profile_clear) struct profile profile = {0};
    struct aggregator aggregator;
    aggregator_init(&aggregator, &profile, true);
    struct event_sink sink = aggregator_sink(&aggregator);
    struct map_event map = {{start}, 0x40000000, {offset}, path, "", .inode = status.st_ino};
    event_emit(&sink, &(struct event){.kind = EVENT_MAP, .pid = getpid(), .map = map});
    event_emit(&sink,
               &(struct event){.kind = EVENT_SAMPLE, .pid = getpid(), .sample.ip = {address}});
    aggregator_finish(&aggregator);

    require(profile.binaries.count == 1);
    const struct binary *binary = profile.binaries.items[0];
    require(binary->image && binary->plain_samples.count == 1);
    link_addr linked = {0};
    trace_table_each (sample, &binary->plain_samples)
        elf_image_link_address(binary->image, sample->key.from, &linked);
    return linked.v;
}

TEST(four_segments_share_one_aligned_page)
{
    const struct load loads[] = {{0, 0x1d1c, 0, false},
                                 {0x11d40, 0x11e0, 0x1d40, true},
                                 {0x22f20, 0x10e0, 0x2f20, false},
                                 {0x33110, 0x89, 0x3110, false}};
    AUTO_FREE char *path = write_elf(loads, 4, 0x10000);
    const uint64_t bias = 0xaaaaaaaa0000;
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x1000, bias + 0x11d40), 0x11d40);
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x1000, bias + 0x12f1f), 0x12f1f);
    // The same pages also hold the end of the first segment and the start of the third.
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x1000, bias + 0x11d00), 0);
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x1000, bias + 0x12f20), 0);
}

TEST(a_mapping_one_alignment_early_does_not_resolve)
{
    const struct load loads[] = {{0, 0x2177c, 0, false},
                                 {0x31860, 0x370, 0x21860, true},
                                 {0x41c20, 0x1f8, 0x21c20, false},
                                 {0x54e18, 0x51, 0x24e18, false}};
    AUTO_FREE char *path = write_elf(loads, 4, 0x10000);
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x21000, 0xaaaaaaab1900), 0x31900);
    assert_int_equal(resolve(path, 0xaaaaaaab1000, 0x11000, 0xaaaaaaab1900), 0);
}

TEST(a_huge_segment_starts_inside_a_page)
{
    const struct load loads[] = {{0, 0x10e8c2b4, 0, false},
                                 {0x10e8d2b4, 0x3952faec, 0x10e8c2b4, true}};
    AUTO_FREE char *path = write_elf(loads, 2, 0x1000);
    assert_int_equal(resolve(path, 0x7f0010e8d000, 0x10e8c000, 0x7f0010e8d2b4), 0x10e8d2b4);
    assert_int_equal(resolve(path, 0x7f0010e8d000, 0x10e8c000, 0x7f004a3bcd9f), 0x4a3bcd9f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(four_segments_share_one_aligned_page),
        cmocka_unit_test(a_mapping_one_alignment_early_does_not_resolve),
        cmocka_unit_test(a_huge_segment_starts_inside_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
