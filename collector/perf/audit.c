#include "collector/perf/audit.h"

#include "aggregator/count/cleaning.h"
#include "elf/this_machine.h"

enum {
    LONGEST_RANGE = 64 << 10 // bytes
};

void audit_init(struct audit *audit)
{
    *audit = (struct audit){0};
    if (proc_maps_read(&audit->maps, (struct task_id){getpid(), gettid()}))
        error_free(decoder_create(THIS_MACHINE, &audit->decoder));
}

void audit_deinit(struct audit *audit)
{
    if (audit->decoder)
        audit->decoder->destroy(audit->decoder);
    proc_maps_deinit(&audit->maps);
}

bool audit_decode(const struct audit *audit, run_addr address, struct insn *insn)
{
    vector_each (mapping, &audit->maps.mappings) {
        uint64_t offset = address.v - mapping->map.start.v;
        if (offset < mapping->map.size)
            return mapping->readable &&
                   audit->decoder->decode(audit->decoder, (const uint8_t *)address.v,
                                          mapping->map.size - offset, (link_addr){address.v}, insn);
    }
    return false;
}

static bool can_be_taken(const struct audit *audit, const struct branch *entry)
{
    struct insn insn, next;
    if (!audit_decode(audit, entry->from, &insn) || !insn_can_branch(insn.kind) ||
        !audit_decode(audit, entry->to, &next))
        return false;
    // Arm SPE also reports jumps that were not taken.
    return !insn_has_target(insn.kind) || insn.target.v == entry->to.v ||
           (insn.kind == INSN_CONDITIONAL_JUMP && entry->to.v == entry->from.v + insn.length);
}

// A call may be passed: the hardware can lose it together with its return.
static bool runs_straight(const struct audit *audit, run_addr start, run_addr end)
{
    if (end.v - start.v > LONGEST_RANGE)
        return false;
    for (struct insn insn; start.v < end.v; start.v += insn.length) {
        if (!audit_decode(audit, start, &insn) ||
            !(insn_falls_through(insn.kind) || insn_is_call(insn.kind)))
            return false;
    }
    return start.v == end.v;
}

void audit_stack(struct audit *audit, const struct sample_event *sample)
{
    for (size_t i = 0; audit->decoder && i < sample->branch_count; i++) {
        const struct branch *entry = &sample->branches[i];
        if (entry_fate(sample, i, false) != FATE_USED)
            continue;
        bool has_range =
            i + 1 < sample->branch_count && entry_fate(sample, i + 1, false) == FATE_USED;
        audit->checked++;
        audit->impossible += !can_be_taken(audit, entry) ||
                             (has_range && !runs_straight(audit, entry[1].to, entry->from));
    }
}
