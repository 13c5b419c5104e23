// Reads the text of `perf script`, with any of the usual fields. It should be made with
// --show-mmap-events; without mappings, addresses are taken for link addresses of the binary.
#pragma once

#include "collector/recordings/reading.h"
#include "collector/recordings/script_line.h"

// Set `reading` and zero the rest.
struct perf_script {
    struct reading *reading;
    branch_list stack;
    VECTOR(run_addr) frames;
    uint64_t repeats;    // what the last line says, if it turns out to be a count
    struct u64_map pids; // that mappings or forks have named; also threads, with their process
    VECTOR(struct shared_mapping) shared; // of all processes, for samples that name none
    bool has_mappings, has_forks, has_overlaps, has_nameless_samples;
    uint64_t chains_alone; // samples with no branch stack and no usable address
    uint64_t samples_with_period;
    double periods; // their sum
    // The start of a sample, which a call chain and a branch stack may follow on lines of their
    // own.
    struct script_sample {
        bool open, has_ip, has_frames, of_other_event;
        pid_t pid, lone_number;
        run_addr ip;
        uint32_t repeats; // plus 1; 0 if it has no count
    } pending;
};

// Whether the line is surely of this format.
bool perf_script_recognises(const char *line);
// Takes each line, blank ones too.
MUST_USE struct error *perf_script_add_line(struct perf_script *script, char *line);
MUST_USE struct error *perf_script_finish(struct perf_script *script);
void perf_script_deinit(struct perf_script *script);
