#include "base/lines.h"

#include <ctype.h>

// Buffers the whole next line, and returns its length without the line ending.
static size_t find_line_end(struct input *input)
{
    for (size_t searched = 0;;) {
        size_t at_hand = input_fill(input, searched + 1);
        const uint8_t *bytes = input_bytes(input);
        const uint8_t *feed = memchr(bytes + searched, '\n', at_hand - searched);
        size_t length = feed ? (size_t)(feed - bytes) : at_hand;
        const uint8_t *carriage = memchr(bytes + searched, '\r', length - searched);
        if (carriage || feed || at_hand == searched || at_hand > LINE_LIMIT)
            return carriage ? (size_t)(carriage - bytes) : length;
        searched = at_hand;
    }
}

static bool skip_text(struct input *input, const char *text)
{
    const uint8_t *next = input_peek(input, strlen(text));
    return next && memcmp(next, text, strlen(text)) == 0 && input_skip(input, strlen(text));
}

struct error *lines_next(struct lines *lines, char **line)
{
    struct input *input = lines->input;
    *line = NULL;
    // A byte-order mark may start any line, since files get joined with cat.
    skip_text(input, "\xef\xbb\xbf");
    if (!input_peek(input, 1))
        return NULL;
    lines->number++;
    size_t length = find_line_end(input);
    if (length > LINE_LIMIT)
        return error_new("it is longer than the limit of %d MiB", LINE_LIMIT >> 20);
    vector_reserve(&lines->text, length + 1);
    char *text = memcpy(lines->text.items, input_bytes(input), length);
    input_skip(input, length);
    lines->lacks_end = input_fill(input, 1) == 0;
    skip_text(input, "\r");
    skip_text(input, "\n");
    if (memchr(text, '\0', length))
        return error_new(
            "it has a zero byte, so this is not text, and not a format that p2b reads");
    while (length && isblank((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    *line = text;
    return NULL;
}

void lines_deinit(struct lines *lines)
{
    vector_free(&lines->text);
}

char *line_word(char **at)
{
    char *word = *at + strspn(*at, " \t"), *end = word + strcspn(word, " \t");
    *at = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

// One more than the value of each hexadecimal digit; a branch on digit or letter cannot be
// predicted.
static const uint8_t DIGITS[UINT8_MAX + 1] = {['0'] = 1,  2,  3,          4,  5,  6,  7,  8,
                                              9,          10, ['A'] = 11, 12, 13, 14, 15, 16,
                                              ['a'] = 11, 12, 13,         14, 15, 16};

bool scan_digits(char **at, int base, uint64_t *value)
{
    char *text = *at;
    if (base == 16 && text[0] == '0' && (text[1] | 0x20) == 'x')
        text += 2;
    const char *first = text;
    uint64_t sum = 0;
    if (base == 16) {
        // The hot loop for perf script text, so overflow is checked once, afterwards.
        for (uint64_t digit; (digit = DIGITS[(uint8_t)*text]); text++)
            sum = 16 * sum + digit - 1;
        if (text - first > 16 && (size_t)(text - first) - strspn(first, "0") > 16)
            return false;
    }
    for (unsigned digit; (digit = DIGITS[(uint8_t)*text] - 1U) < (unsigned)base; text++) {
        if (__builtin_mul_overflow(sum, base, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    if (text == first)
        return false;
    *at = text;
    *value = sum;
    return true;
}

bool line_number(char **at, int base, uint64_t *value)
{
    char *text = *at + strspn(*at, " \t");
    if (!scan_digits(&text, base, value) || (*text && !isblank((unsigned char)*text)))
        return false;
    *at = text;
    return true;
}
