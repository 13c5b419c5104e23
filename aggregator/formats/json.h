// Our values as Jansson's.
#pragma once

#include <jansson.h>
#include <stdint.h>

// Made printable; null for NULL.
json_t *json_text(const char *text);
// Capped at what a signed number holds.
json_t *json_count(uint64_t count);
// A computed count, cut to a whole number.
json_t *json_estimate(double value);
// In hexadecimal text, as JSON's numbers are often read as doubles.
json_t *json_address(uint64_t address);

// "" if there is no such text.
const char *json_text_in(const json_t *object, const char *key);
