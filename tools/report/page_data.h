// What the page holds beyond the report: every function that was seen, with its calls. It is
// compressed, and each listing apart, so that the page unpacks only what it shows.
#pragma once

#include "tools/report/view.h"

// A new string of JSON: the value's text, in zlib's format, in base64.
json_t *page_data_pack(const json_t *value);

// A new object with "listings", each packed, and a copy of the "report" in which each profile has
// "packed": by the index of a binary, "all" its functions and its "sections". A function refers to
// its listing by index.
json_t *page_data_build(const json_t *report, const struct view *a, const struct view *b);
