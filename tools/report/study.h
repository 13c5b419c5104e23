// A binary while its file is open: its counts by function and by instruction.
#pragma once

#include "elf/got.h"
#include "tools/report/binary_view.h"

enum {
    LONGEST_INSTRUCTION = 15,
};

struct cold_part {
    link_addr parent;
    const struct function *part;
};

struct study {
    struct binary_view *view;
    struct linked_profile *linked;
    const struct function_table *table;
    got_slot_list slots;
    VECTOR(struct cold_part) cold_parts;          // by parent, and then by falling address
    struct profiled_function **owners;            // by index in the table; NULL until it is needed
    struct u64_map run_starts, run_ends, samples; // address -> count
    VECTOR(struct linked_trace) branches;         // by source
    bool has_not_taken;                           // see study_is_taken()
};

struct counted_instruction {
    link_addr address;
    uint32_t length; // up to the next instruction
    bool starts_block;
    uint64_t count;  // runs through it, or plain samples on it
    uint64_t passes; // runs that went on to the next instruction
    double weight;   // bytes run, or plain samples
};

typedef VECTOR(struct counted_instruction) instruction_list;
typedef VECTOR(const struct function *) part_list;

// Adds each function that has counts to `view`, unranked. Both must outlive the study.
void study_init(struct study *study, struct binary_view *view, struct linked_profile *linked);
void study_deinit(struct study *study);

// The function that `part` is, or that llvm-bolt split it from.
const struct function *study_parent(const struct study *study, const struct function *part);
// Its entry in the view, which is added if need be.
struct profiled_function *study_function(struct study *study, const struct function *part);
// The same, or NULL if there is none yet.
struct profiled_function *study_find(const struct study *study, const struct function *part);
// The function itself, and then its cold parts. The caller frees the list.
part_list study_parts(const struct study *study, const struct function *parent);

// INSN_NONE where there is no code to look at.
enum insn_kind study_kind_at(const struct study *study, struct site site);
// False for the records of Arm SPE that say that a jump was not taken.
bool study_is_taken(const struct study *study, const struct linked_trace *branch);
// As far as the part can be decoded. The caller frees the list.
instruction_list study_instructions(const struct study *study, const struct function *part);
