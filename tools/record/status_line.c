#include "tools/record/status_line.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

void status_line_init(struct status_line *line, bool wanted)
{
    const char *terminal = getenv("TERM");
    bool capable = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    uint64_t now = monotonic_ns();
    *line = (struct status_line){wanted && capable, now, now, 0};
}

static bool may_draw(void)
{
    struct termios modes;
    // A terminal held by Ctrl-S would block us, and the rings would overflow.
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && tcgetattr(STDERR_FILENO, &modes) == 0 &&
           (modes.c_lflag & ICANON) &&
           poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

static void draw(struct status_line *line, const char *style, const char *text)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if ((int)strlen(text) > line->width)
        line->width = (int)strlen(text);
    int column = (size.ws_col ?: 80) - line->width;
    if (column > 0 && may_draw())
        fprintf(stderr, "\0337\033[1;%dH\033[%sm%*s\0338", column, style, line->width, text);
}

void status_line_update(struct status_line *line, uint64_t samples, uint64_t branches)
{
    uint64_t now = monotonic_ns();
    if (!line->enabled || now - line->drawn_at < 500 * NS_PER_MS)
        return;
    line->drawn_at = now;
    AUTO_FREE char *text = xasprintf(" p2b-record: %" PRIu64 " s, %" PRIu64 " %s ",
                                     (now - line->started_at) / NS_PER_SECOND, branches ?: samples,
                                     branches ? "branches" : "samples");
    draw(line, "0;7", text);
}

void status_line_clear(struct status_line *line)
{
    if (line->width)
        draw(line, "0", "");
}
