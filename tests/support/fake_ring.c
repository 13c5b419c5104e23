#include "tests/support/fake_ring.h"

#include "tests/support/check.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    FILE_SIZE = 4 << 20
};

int fake_ring_init(struct fake_ring *ring, size_t size)
{
    *ring = (struct fake_ring){.fd = memfd_create("ring", MFD_CLOEXEC), .size = size};
    require(ring->fd >= 0 && ftruncate(ring->fd, FILE_SIZE) == 0);
    ring->control = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    require(ring->control != MAP_FAILED);
    return dup(ring->fd);
}

void fake_ring_deinit(struct fake_ring *ring)
{
    munmap(ring->control, FILE_SIZE);
    close(ring->fd);
}

bool fake_ring_write(struct fake_ring *ring, const struct perf_event_header *record)
{
    uint64_t head = ring->control->data_head;
    if (head + record->size - __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE) >=
        ring->size)
        return false;
    uint8_t *data = (uint8_t *)ring->control + sysconf(_SC_PAGESIZE);
    size_t offset = head % ring->size, first = MIN(record->size, ring->size - offset);
    memcpy(data + offset, record, first);
    memcpy(data, (const uint8_t *)record + first, record->size - first);
    ring->wraps += first < record->size;
    __atomic_store_n(&ring->control->data_head, head + record->size, __ATOMIC_RELEASE);
    return true;
}

static bool write_parts(struct fake_ring *ring, uint32_t type, const void *first, size_t first_size,
                        const void *second, size_t second_size)
{
    uint16_t misc = type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE
                        ? PERF_RECORD_MISC_SWITCH_OUT
                        : 0;
    struct perf_event_header header = {type, misc, (uint16_t)(8 + first_size + second_size)};
    AUTO_FREE void *record = xcalloc(header.size, 1);
    void *rest = mempcpy(mempcpy(record, &header, sizeof header), first, first_size);
    if (second_size)
        memcpy(rest, second, second_size);
    return fake_ring_write(ring, record);
}

bool fake_ring_sample(struct fake_ring *ring, uint64_t time, pid_t pid,
                      const struct sample_event *sample)
{
    uint64_t fields[16] = {sample->ip.v, (uint64_t)pid * 0x100000001, time};
    size_t count = 3;
    require(sample->chain.count + 5 <= COUNT_OF(fields));
    if (sample->chain.is_present)
        fields[count++] = sample->chain.count;
    for (size_t i = 0; sample->chain.is_present && i < sample->chain.count; i++)
        fields[count++] = sample->chain.addresses[i].v;
    if (sample->has_branch_stack)
        fields[count++] = sample->branch_count;
    return write_parts(ring, PERF_RECORD_SAMPLE, fields, count * sizeof *fields, sample->branches,
                       sample->branch_count * sizeof *sample->branches);
}

bool fake_ring_record(struct fake_ring *ring, uint64_t time, uint32_t type, const void *body,
                      size_t size)
{
    const uint64_t trailer[] = {(uint64_t)ring->running * 0x100000001, time};
    return write_parts(ring, type, body, size, trailer, sizeof trailer);
}

bool fake_ring_map(struct fake_ring *ring, uint64_t time, pid_t pid, uint64_t start, uint64_t size,
                   const char *path)
{
    struct {
        uint32_t pid, tid;
        uint64_t start, size, offset, identity[3];
        uint32_t protection, flags;
        char path[64];
    } body = {(uint32_t)pid, (uint32_t)pid, start, size, .protection = PROT_READ | PROT_EXEC};
    strncpy(body.path, path, sizeof body.path - 1);
    return fake_ring_record(ring, time, PERF_RECORD_MMAP2, &body, sizeof body);
}

bool fake_ring_switch(struct fake_ring *ring, uint64_t time, pid_t next, bool cpu_wide)
{
    const pid_t body[] = {next, next};
    return cpu_wide ? fake_ring_record(ring, time, PERF_RECORD_SWITCH_CPU_WIDE, body, sizeof body)
                    : fake_ring_record(ring, time, PERF_RECORD_SWITCH, body, 0);
}
