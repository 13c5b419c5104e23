// Reads text as people save it: with a byte-order mark, any kind of line end, or none at the last.
#pragma once

#include "base/input.h"
#include "base/vector.h"

enum {
    LINE_LIMIT = 16 << 20, // the deepest branch stack, as text, is a fifth of this
};

// Set `input` and zero the rest.
struct lines {
    struct input *input;
    size_t number;  // of the last line read, from 1
    bool lacks_end; // that line was not terminated
    VECTOR(char) text;
};

// `*line` is NULL at the end. It has no white space at its end, may be changed, and lasts until the
// next call.
MUST_USE struct error *lines_next(struct lines *lines, char **line);
void lines_deinit(struct lines *lines);

// Skips blanks and returns the next word, terminated in place; NULL if there is none.
char *line_word(char **at);
// Skips blanks and parses a whole word as a number. A hexadecimal one may start with 0x.
bool line_number(char **at, int base, uint64_t *value);
// The digits at `*at`, stepping past them; false if there are none or too many.
bool scan_digits(char **at, int base, uint64_t *value);
