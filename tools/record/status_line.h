// A status line in the top right corner of the terminal. It leaves the cursor where it was, so the
// program's own output and prompts are not disturbed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct status_line {
    bool enabled;
    uint64_t started_at, drawn_at;
    int width; // of what is on the screen
};

void status_line_init(struct status_line *line, bool wanted);
// Redraws at most twice a second, and never from the background or over a full-screen program.
void status_line_update(struct status_line *line, uint64_t samples, uint64_t branches);
void status_line_clear(struct status_line *line);
