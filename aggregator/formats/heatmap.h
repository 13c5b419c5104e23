// The files of BOLT's heat map.
#pragma once

#include "aggregator/resolve/heat.h"

// Writes the coloured maps PATH, PATH-4096 and PATH-262144, and the tables PATH.csv and
// PATH-section-hotness.csv.
MUST_USE struct error *heatmap_write(const char *path, const struct heat *heat);
// Appends the paths of those files.
void heatmap_list_files(const char *path, string_list *paths);
