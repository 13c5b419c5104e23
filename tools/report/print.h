// The report as text, and as a page.
#pragma once

#include <jansson.h>
#include <stdio.h>

void print_text(FILE *out, const json_t *report);
// The part of the text that --function asks for.
void print_chosen(FILE *out, const json_t *profile);
// One file that loads nothing, from the result of page_data_build(). The report goes in as data,
// and its script sets only text from that.
void print_page(FILE *out, const json_t *data);
