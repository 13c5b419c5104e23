// Machines with PMUs, behind the seam of struct perf_host: a sysfs tree, and a perf_event_open that
// refuses what the real drivers refuse.
#pragma once

#include "collector/perf/events/host.h"
#include "collector/perf/spe/packets.h"
#include "collector/source/source.h"
#include "tests/support/fake_ring.h"

enum {
    FAKE_CPUS = 2,
    FAKE_NS_PER_TICK = 40,
};

#define INTEL(model)                                                                               \
    "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: " #model "\nmodel name\t: 7\n"
#define AMD(flags) "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nflags\t\t: fpu " flags "\n"
#define ARM "processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: 0x41\n"

enum fake_driver {
    DRIVER_INTEL,
    DRIVER_BRS,
    DRIVER_LBR_V2,
    DRIVER_ARM,
    DRIVER_SPE,
};

struct fake_pmu {
    const char *name;
    uint32_t type;
    enum fake_driver driver;
    int depth;
    const char *cpus; // "0", "1" or "0-1"; NULL if sysfs does not list them
};

// What the self-test gets.
enum fake_delivery {
    DELIVERS_BRANCHES,
    DELIVERS_NOTHING,
    DELIVERS_EMPTY_STACKS,
    DELIVERS_OTHER_BRANCHES,
    DELIVERS_LATE_CHAINS,
    DELIVERS_REVERSED_STACKS,
    DELIVERS_STALE_ENTRIES, // the oldest few are another task's
    DELIVERS_FROZEN_STACKS,
    DELIVERS_TRUNCATED_ADDRESSES, // every other one, to 32 bits
};

struct fake_event {
    struct perf_event_attr attr;
    struct fake_ring ring;
    int fd; // the reader's
    pid_t task;
    bool is_self_test, is_enabled;
    unsigned stops;
    uint64_t aux_written; // of which the ring has announced `aux_head`
};

struct fake_machine {
    struct perf_host host;
    const char *cpuinfo;
    struct fake_pmu pmus[3];
    bool old_kernel;
    int paranoia; // 0 for 2
    bool freezes_lbr;
    bool refuses_exclude_guest;
    unsigned max_precise;   // as sysfs says
    bool refuses_precision; // all the same, as for an event that PEBS lacks
    uint64_t ns_to_restart; // one event, with all its copies
    enum fake_delivery delivery;
    // If set, writes the samples of an event on a command, as that is stopped.
    void (*sample_command)(struct fake_machine *machine, int cpu);

    uint64_t now;
    struct fake_event samples[FAKE_CPUS], mappings[FAKE_CPUS]; // those that were opened last
    struct named_process command;
    struct target target;
};

// Call after the fields up to `sample_command` are set. It may be called again.
void fake_machine_boot(struct fake_machine *machine);
void fake_machine_deinit(struct fake_machine *machine);
// Boots, and opens a source on a command.
struct error *fake_machine_open(struct fake_machine *machine, struct source_options options,
                                struct source **source);

uint64_t fake_machine_ticks(const struct fake_machine *machine);
// Writes a sample whose stack is given newest first, or SPE's record of its newest branch.
void fake_machine_sample(struct fake_machine *machine, int cpu, pid_t pid,
                         const struct sample_event *sample);
// SPE writes a record, unless it is disabled. Without room the event stops, as the real one does.
bool fake_spe_write(struct fake_machine *machine, int cpu, const struct spe_record *record);
// As between tasks that inherited the event, which runs on and announces nothing.
void fake_machine_switch(struct fake_machine *machine, int cpu, pid_t next);
