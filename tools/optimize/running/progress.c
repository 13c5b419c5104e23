#include "tools/optimize/running/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "tools/common/console.h"

#include <stdio.h>
#include <sys/ioctl.h>

#define REDRAW_NS (250 * NS_PER_MS)
#define LOG_INTERVAL_NS (30 * NS_PER_SECOND)

static struct {
    bool is_quiet, is_terminal, is_drawn;
    char *activity;
    uint64_t started_at, shown_at;
} progress;

void progress_init(bool quiet)
{
    progress.is_quiet = quiet;
    progress.is_terminal = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

void progress_set(const char *format, ...)
{
    if (!progress.activity)
        progress.started_at = progress.shown_at = monotonic_ns();
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    free(progress.activity);
    progress.activity = text_printable(text);
    progress_tick();
}

void progress_tick(void)
{
    uint64_t now = monotonic_ns();
    if (progress.is_quiet || !progress.activity ||
        now - progress.shown_at < (progress.is_terminal ? REDRAW_NS : LOG_INTERVAL_NS))
        return;
    progress.shown_at = now;
    AUTO_FREE char *line =
        xasprintf("%.0f s: %s", (double)(now - progress.started_at) / 1e9, progress.activity);
    if (!progress.is_terminal) {
        console_detail("%s", line);
    } else if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
        // A line that wraps could not be drawn over.
        struct winsize size = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        fprintf(stderr, "\r\033[K  %.*s", (size.ws_col ?: 80) - 3, line);
        progress.is_drawn = true;
    }
}

void progress_clear(void)
{
    if (progress.is_drawn)
        fputs("\r\033[K", stderr);
    progress.is_drawn = false;
    free(TAKE(progress.activity));
}

void progress_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    progress_clear();
    if (!progress.is_quiet)
        console_say("%s", text);
}

void progress_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    progress_clear();
    console_say("warning: %s", text);
}
