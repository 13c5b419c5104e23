// The report as text, and as a page.
#pragma once

#include <jansson.h>
#include <stdio.h>

void print_text(FILE *out, const json_t *report);
// One file that loads nothing. The report goes in as data, and its script sets only text from that.
void print_page(FILE *out, const json_t *report);
