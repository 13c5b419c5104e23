#include "collector/fleet/ledger.h"

static uint64_t *word_of(struct u64_map *ledger, uint64_t stream, uint64_t number)
{
    return &u64_map_insert(ledger, hash_u64(stream) + number / 64)->count;
}

enum ledger_verdict ledger_enter(struct u64_map *ledger, const struct piece_file *file)
{
    uint64_t all = 0, known = 0;
    vector_each (run, &file->runs) {
        for (uint64_t number = run->first; number < run->first + run->count; number++, all++)
            known += *word_of(ledger, run->stream, number) >> number % 64 & 1;
    }
    if (known)
        return known == all ? LEDGER_KNOWN : LEDGER_PARTLY_KNOWN;
    vector_each (run, &file->runs) {
        for (uint64_t number = run->first; number < run->first + run->count; number++)
            *word_of(ledger, run->stream, number) |= UINT64_C(1) << number % 64;
    }
    return LEDGER_NEW;
}
