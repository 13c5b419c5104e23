// Which pieces have been counted, at about three bits for each.
#pragma once

#include "aggregator/formats/piece.h"

enum ledger_verdict {
    LEDGER_NEW,
    LEDGER_KNOWN,
    LEDGER_PARTLY_KNOWN, // a sum cannot be taken apart, so it must be left out
};

// Enters the file's pieces if all are new. An empty map is an empty ledger.
enum ledger_verdict ledger_enter(struct u64_map *ledger, const struct piece_file *file);

#define LEDGER_OVERLAP                                                                             \
    "it shares some pieces with another compacted file, as when two compactions run at once"
