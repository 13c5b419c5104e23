#include "collector/lookahead/aarch64/signal_frame.h"

#include "aggregator/model/proc_maps.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/u64_map.h"
#include "collector/lookahead/pages/memory.h"
#include "collector/lookahead/ptrace/remote.h"

#include <elf.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

enum {
    FIRST_REAL_TIME_SIGNAL = 32, // glibc keeps this and the next for itself
    SMALLEST_SIGNAL_FRAME = 8192,
    NAMES_LIMIT = 64 << 20, // bytes
    REMEMBERED_FILES = 512,
};

bool signal_frame_is_below(pid_t thread, const struct user_regs_struct *registers)
{
    size_t room = MAX(getauxval(AT_MINSIGSTKSZ), SMALLEST_SIGNAL_FRAME) + PAGE_BYTES, size = 0;
    AUTO_FREE uint8_t *below = xcalloc(room, 1);
    for (size_t part; size < room; size += part) {
        part = MIN((registers->sp - size - 1) % PAGE_BYTES + 1, room - size);
        if (!remote_read(thread, (run_addr){registers->sp - size - part},
                         below + room - size - part, part))
            break;
    }
    return memmem(below, room, registers, offsetof(struct user_regs_struct, pstate));
}

// Of the ELF file that is loaded at `start`; 0 if it has none. `bias` is what loading has added to
// its addresses.
static uint64_t find_dynamic_section(pid_t thread, run_addr start, const Elf64_Ehdr *header,
                                     uint64_t *bias)
{
    uint64_t linked_at = 0;
    Elf64_Phdr segment;
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (!remote_read(thread, (run_addr){start.v + header->e_phoff + i * sizeof segment},
                         &segment, sizeof segment))
            return 0;
        if (segment.p_type == PT_LOAD && !segment.p_offset)
            *bias = start.v - segment.p_vaddr;
        if (segment.p_type == PT_DYNAMIC)
            linked_at = segment.p_vaddr;
    }
    return linked_at ? linked_at + *bias : 0;
}

// It is read from memory, as the file may be deleted or out of our reach.
static bool may_import_sigaltstack(pid_t thread, run_addr start)
{
    Elf64_Ehdr header;
    if (!remote_read(thread, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    uint64_t bias = 0, names_at = 0, size = 0;
    Elf64_Dyn entry;
    for (uint64_t at = find_dynamic_section(thread, start, &header, &bias);
         at && remote_read(thread, (run_addr){at}, &entry, sizeof entry) && entry.d_tag;
         at += sizeof entry) {
        // Some loaders have added the bias already.
        if (entry.d_tag == DT_STRTAB)
            names_at = entry.d_un.d_ptr + (entry.d_un.d_ptr < start.v ? bias : 0);
        if (entry.d_tag == DT_STRSZ)
            size = entry.d_un.d_val;
    }
    if (!size || size > NAMES_LIMIT)
        return true;
    AUTO_FREE char *names = xcalloc(size, 1);
    return !remote_read(thread, (run_addr){names_at}, names, size) ||
           memmem(names, size, "sigaltstack", sizeof "sigaltstack");
}

static bool file_may_call_sigaltstack(pid_t thread, const struct map_event *head)
{
    static _Thread_local struct {
        uint64_t file;
        bool may_call;
    } known[REMEMBERED_FILES];
    uint64_t file = hash_u64(hash_u64(hash_u64(head->device) + head->inode) + head->start.v);
    size_t slot = file % REMEMBERED_FILES;
    if (known[slot].file != file) {
        known[slot].file = file;
        known[slot].may_call = may_import_sigaltstack(thread, head->start);
    }
    return known[slot].may_call;
}

static bool is_c_library(const char *path)
{
    const char *name = basename(path);
    return text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.") ||
           text_starts_with(name, "ld-musl-");
}

static bool may_call_sigaltstack(pid_t thread)
{
    AUTO(proc_maps_deinit) struct proc_maps maps = {0};
    proc_maps_read(&maps, (struct task_id){thread, thread});
    bool is_dynamic = false;
    const struct map_event *head = NULL;
    vector_each (mapping, &maps.mappings) {
        if (mapping->map.inode && !mapping->map.offset.v)
            head = &mapping->map;
        if (!mapping->executable || !head || head->inode != mapping->map.inode)
            continue;
        if (is_c_library(head->path))
            is_dynamic = true;
        else if (file_may_call_sigaltstack(thread, head))
            return true;
    }
    return !is_dynamic;
}

// Runtimes that call the kernel directly have such a stack for handling the overflow of the usual
// one.
bool signal_frame_may_be_elsewhere(pid_t thread, uint64_t handled, uint64_t first_argument)
{
    uint64_t from_within = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                           signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGABRT) |
                           signal_bit(FIRST_REAL_TIME_SIGNAL) |
                           signal_bit(FIRST_REAL_TIME_SIGNAL + 1);
    uint64_t from_outside = handled & ~from_within;
    // A short handler leaves its signal's number there, however its stack was set up.
    if (first_argument < NSIG && from_outside & signal_bit((int)first_argument))
        return true;
    return from_outside && (handled & signal_bit(SIGSEGV) || may_call_sigaltstack(thread));
}
