// The pieces of the text report's tables, from the fields of its JSON.
#pragma once

#include "aggregator/formats/json.h"

#include <stdbool.h>
#include <stdio.h>

enum {
    NAME_WIDTH = 100,
};

#define each_row(row, object, key)                                                                 \
    for (const json_t *rows_##row = json_object_get(object, key), *row = NULL; rows_##row;         \
         rows_##row = NULL)                                                                        \
        for (size_t index_##row = 0; (row = json_array_get(rows_##row, index_##row)); index_##row++)

static inline double number(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static inline double percent(const json_t *row, const char *key)
{
    return 100 * number(row, key);
}

static inline bool has_number(const json_t *row, const char *key)
{
    return json_is_number(json_object_get(row, key));
}

static inline bool has_rows(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

// Each is aligned to the right, and is "-" for a figure that was not measured.
void print_count(FILE *out, const json_t *row, const char *key, int width);
void print_percent(FILE *out, const json_t *row, const char *key, int width);

void print_name(FILE *out, const char *name, size_t width);
// "file.c:12", and the line's text if it has any.
void print_source_line(FILE *out, const json_t *line);
// Each of a function's notes on a line of its own, and below it what BOLT printed.
void print_notes(FILE *out, const json_t *function, int indent);
