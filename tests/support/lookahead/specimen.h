// A traced child with a few pages at fixed addresses, in which tests put code to run both ways.
#pragma once

#include "collector/lookahead/arch/arch.h"

enum {
    SPECIMEN_CODE = 0x10000000, // two pages that the child cannot write
    SPECIMEN_DATA = 0x20000000,
    SPECIMEN_DATA_BYTES = 2 * PAGE_BYTES,
    SPECIMEN_READ_ONLY = 0x30000000, // one page each
    SPECIMEN_NO_ACCESS = 0x31000000,
    SPECIMEN_WRITABLE_CODE = 0x32000000,
    SPECIMEN_SHARED = 0x33000000,
    SPECIMEN_SHARED_AGAIN = 0x34000000, // the same page
    SPECIMEN_FILE_CODE = 0x35000000,    // a private mapping of a file
};

struct specimen {
    pid_t pid;
    int memory;
    struct thread_state state; // as it stopped, for tests to change
};

void specimen_start(struct specimen *specimen);
void specimen_end(struct specimen *specimen);
void specimen_write(const struct specimen *specimen, uint64_t address, const void *bytes,
                    size_t size);
// Gives the child `specimen->state`, with the instruction pointer at `address`.
void specimen_set_state(struct specimen *specimen, uint64_t address);
