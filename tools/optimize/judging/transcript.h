// Compares the output of runs, as far as the original's own output stays the same. An output is
// summed up in several ways, and a new version must agree on each that no run of the original
// changed.
#pragma once

#include "base/error.h"
#include "base/u64_map.h"

#include <regex.h>

// From the strictest to the loosest. A "number" is any word that has a digit.
enum digest_kind {
    DIGEST_BYTES,
    DIGEST_LINES_IN_ANY_ORDER,
    DIGEST_BUT_NUMBERS,
    DIGEST_BUT_NUMBERS_IN_ANY_ORDER,
    DIGEST_LINE_COUNT,
    DIGEST_COUNT,
};

// These check a result that stands beside a pid or a time. Lines that differ only in their numbers
// are taken as the rows of a table. Numbers that look like times are left out.
enum fact_kind {
    FACT_ROW_COUNT, // of each table
    FACT_ROWS,      // a digest of each table, in any order
    FACT_COLUMN,    // the same for each column
    FACT_COLUMN_IN_ORDER,
    FACT_NUMBER, // how often each stands in each column
    FACT_KINDS,
};

// All zeros is that of no output.
struct transcript {
    uint64_t digests[DIGEST_COUNT];
    struct u64_map facts[FACT_KINDS];
};

// Leaves out the lines that match `ignored`, which may be NULL.
MUST_USE struct error *transcript_read(struct transcript *transcript, const char *path,
                                       const regex_t *ignored);
void transcript_deinit(struct transcript *transcript);

// What all runs of the original had in common. All zeros before the first.
struct expectation {
    size_t runs;
    struct transcript common;
    bool varies[DIGEST_COUNT];
};

void expectation_add(struct expectation *expectation, const struct transcript *original);
bool expectation_is_met(const struct expectation *expectation, const struct transcript *run);
// What is compared, such as "every byte"; NULL if nothing is.
const char *expectation_describe(const struct expectation *expectation);
