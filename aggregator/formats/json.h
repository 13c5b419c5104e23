// Our values as Jansson's.
#pragma once

#include <jansson.h>
#include <stdint.h>

// Made printable; null for NULL.
json_t *json_text(const char *text);
// Capped at what a signed number holds.
json_t *json_count(uint64_t count);
// In hexadecimal text, as JSON's numbers are often read as doubles.
// A count that was worked out, as a whole number.
json_t *json_estimate(double value);
json_t *json_address(uint64_t address);

// "" if there is no such text.
const char *json_text_in(const json_t *object, const char *key);
