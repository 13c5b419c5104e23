#include "tools/optimize/judging/transcript.h"

#include "base/vector.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

enum {
    FACT_LIMIT = 1 << 20, // in each map
    LONGEST_NUMBER = 32,
};

static uint64_t hash_on(uint64_t hash, uint64_t value)
{
    return hash_u64(hash + value + 1);
}

struct word {
    const char *start, *end;
    uint64_t hash;
    bool is_number;
};

// Letters and digits make a word, and so does each other byte but white space.
static bool next_word(struct word *word, const char *line_end)
{
    const char *at = word->end;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): isspace() takes any unsigned char.
    while (at < line_end && isspace((unsigned char)*at))
        at++;
    *word = (struct word){.start = at, .end = at};
    while (word->end < line_end && (word->end == at || (isalnum((unsigned char)*at) &&
                                                        isalnum((unsigned char)*word->end)))) {
        word->is_number |= isdigit((unsigned char)*word->end) != 0;
        word->hash = hash_on(word->hash, (unsigned char)*word->end++);
    }
    return word->end > at;
}

// A faster program rightly prints other times and rates, even where the original's did not vary.
// The line ends with a NUL.
static bool looks_like_a_time(struct word word, const char *line)
{
    static const char *const UNITS[] = {"ns",   "us",     "µs",      "ms", "s",   "sec",
                                        "secs", "second", "seconds", "m",  "min", "%"};
    if (!isdigit((unsigned char)*word.start))
        return false;
    const char *number = word.start;
    while (number > line && word.start - number < LONGEST_NUMBER &&
           strchr("0123456789.:", number[-1]) && number[-1])
        number--;
    number += strspn(number, ".:");
    size_t whole = strspn(number, "0123456789"), length = whole;
    while (length < LONGEST_NUMBER && number[length] && strchr("0123456789.:", number[length]))
        length++;
    bool has_parts = whole + 1 < length;
    // A number with more digits than "12.34" stays the same only if it is a result.
    if (has_parts && (number[whole] == ':' || length <= strlen("12.34")))
        return true;
    const char *unit = number + length + strspn(number + length, " ");
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        size_t size = strlen(UNITS[i]);
        if (strncmp(unit, UNITS[i], size) == 0 && !isalpha((unsigned char)unit[size]))
            return true;
    }
    return false;
}

// A map that is full takes no more, and is dropped at the end.
static uint64_t *fact(struct u64_map *facts, uint64_t key)
{
    static uint64_t nowhere;
    return facts->count < FACT_LIMIT ? &u64_map_insert(facts, key)->count : &nowhere;
}

static void add_facts(struct u64_map facts[FACT_KINDS], uint64_t shape, const char *line,
                      size_t length)
{
    uint64_t column = shape, numbers = 0;
    for (struct word word = {.end = line}; next_word(&word, line + length);) {
        column = hash_u64(column + 1);
        if (!word.is_number || looks_like_a_time(word, line))
            continue;
        numbers = hash_on(numbers, word.hash);
        uint64_t *in_order = fact(&facts[FACT_COLUMN_IN_ORDER], column);
        *in_order = hash_on(*in_order, word.hash);
        *fact(&facts[FACT_COLUMN], column) += word.hash;
        ++*fact(&facts[FACT_NUMBER], hash_on(column, word.hash));
    }
    ++*fact(&facts[FACT_ROW_COUNT], shape);
    *fact(&facts[FACT_ROWS], shape) += numbers;
}

static void add_line(struct transcript *transcript, const char *line, size_t length)
{
    uint64_t exact = 0, shape = 0;
    for (size_t i = 0; i < length; i++)
        exact = hash_on(exact, (unsigned char)line[i]);
    for (struct word word = {.end = line}; next_word(&word, line + length);)
        shape = hash_on(shape, word.is_number ? 0 : word.hash);
    uint64_t *digests = transcript->digests;
    digests[DIGEST_BYTES] = hash_on(digests[DIGEST_BYTES], exact);
    digests[DIGEST_LINES_IN_ANY_ORDER] += exact;
    digests[DIGEST_BUT_NUMBERS] = hash_on(digests[DIGEST_BUT_NUMBERS], shape);
    digests[DIGEST_BUT_NUMBERS_IN_ANY_ORDER] += shape;
    digests[DIGEST_LINE_COUNT]++;
    add_facts(transcript->facts, shape, line, length);
}

struct error *transcript_read(struct transcript *transcript, const char *path,
                              const regex_t *ignored)
{
    FILE *in = fopen(path, "re");
    if (!in)
        return error_errno(errno, "cannot read %s", path);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, in)) > 0;) {
        regmatch_t without_newline = {0, (regoff_t)(length - (line[length - 1] == '\n'))};
        if (!ignored || regexec(ignored, line, 1, &without_newline, REG_STARTEND) != 0)
            add_line(transcript, line, (size_t)length);
    }
    struct error *error = feof(in) ? NULL : error_errno(errno, "cannot read %s", path);
    fclose(in);
    for (size_t kind = 0; kind < FACT_KINDS; kind++) {
        if (transcript->facts[kind].count >= FACT_LIMIT)
            u64_map_clear(&transcript->facts[kind]);
    }
    return error;
}

void transcript_deinit(struct transcript *transcript)
{
    for (size_t kind = 0; kind < FACT_KINDS; kind++)
        u64_map_clear(&transcript->facts[kind]);
}

static bool holds(const struct u64_map *facts, const struct u64_slot *wanted)
{
    const struct u64_slot *found = u64_map_find(facts, wanted->key);
    return found && found->count == wanted->count;
}

static bool holds_all(const struct u64_map *facts, const struct u64_map *wanted)
{
    u64_map_each (slot, wanted) {
        if (!holds(facts, slot))
            return false;
    }
    return true;
}

static void keep_shared(struct u64_map *common, const struct u64_map *facts, bool is_first)
{
    struct u64_map shared = {0};
    u64_map_each (slot, facts) {
        if (is_first || holds(common, slot))
            u64_map_insert(&shared, slot->key)->count = slot->count;
    }
    u64_map_clear(common);
    *common = shared;
}

void expectation_add(struct expectation *expectation, const struct transcript *original)
{
    struct transcript *common = &expectation->common;
    bool is_first = !expectation->runs++;
    for (size_t kind = 0; kind < DIGEST_COUNT; kind++) {
        expectation->varies[kind] |= !is_first && common->digests[kind] != original->digests[kind];
        common->digests[kind] = original->digests[kind];
    }
    for (size_t kind = 0; kind < FACT_KINDS; kind++)
        keep_shared(&common->facts[kind], &original->facts[kind], is_first);
}

bool expectation_is_met(const struct expectation *expectation, const struct transcript *run)
{
    for (size_t kind = 0; kind < DIGEST_COUNT; kind++) {
        if (!expectation->varies[kind] && expectation->common.digests[kind] != run->digests[kind])
            return false;
    }
    // Where threads print in any order, some rows keep theirs in a few runs by chance.
    const bool *varies = expectation->varies;
    bool order_varies = varies[DIGEST_BUT_NUMBERS] || !varies[DIGEST_LINES_IN_ANY_ORDER];
    for (size_t kind = 0; kind < FACT_KINDS; kind++) {
        if (kind == FACT_COLUMN_IN_ORDER && order_varies)
            continue;
        if (!holds_all(&run->facts[kind], &expectation->common.facts[kind]))
            return false;
    }
    return true;
}

const char *expectation_describe(const struct expectation *expectation)
{
    static const char *const TEXTS[] = {
        [DIGEST_BYTES] = "every byte",
        [DIGEST_LINES_IN_ANY_ORDER] = "every line, in any order",
        [DIGEST_BUT_NUMBERS] = "all but times and the numbers that vary",
        [DIGEST_BUT_NUMBERS_IN_ANY_ORDER] = "all but times and the numbers that vary, in any order",
    };
    bool has_facts = expectation->common.facts[FACT_ROW_COUNT].count;
    for (size_t kind = 0; kind < COUNT_OF(TEXTS); kind++) {
        if (expectation->varies[kind])
            continue;
        if (!expectation->common.digests[DIGEST_LINE_COUNT])
            return NULL;
        return kind < DIGEST_BUT_NUMBERS || has_facts ? TEXTS[kind]
                                                      : "the text but not its numbers";
    }
    return has_facts ? "the lines that do not vary" : NULL;
}
