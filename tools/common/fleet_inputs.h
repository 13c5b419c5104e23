// What the commands that read profiles share for trees of pieces.
#pragma once

#include "collector/recordings/load_all.h"

// The options that choose among pieces, as they were given.
struct fleet_choice {
    const char *since, *until;
    string_list labels;
};

// For a list of struct argument.
#define FLEET_ARGUMENTS(choice)                                                                    \
    {"since", "TIME",                                                                              \
     "Of pieces: from this time on, as 2026-03-01, 2026-03-01T12:00 (UTC) or 7d ago",              \
     .text = &(choice)->since},                                                                    \
        {"until", "TIME", "Of pieces: up to this time", .text = &(choice)->until},                 \
    {                                                                                              \
        "label", "KEY=VALUE", "Of pieces: with this label, which may have wildcards; repeatable",  \
            .list = &(choice)->labels                                                              \
    }

// Fills a zeroed filter. With `binaries`, only those files' builds and namesakes pass it.
MUST_USE struct error *fleet_make_filter(const struct fleet_choice *choice,
                                         const string_list *binaries, struct piece_filter *filter);
// Fails if pieces were chosen among inputs that have none, or if nothing of them was taken.
MUST_USE struct error *fleet_check_loaded(const struct loaded *loaded,
                                          const struct piece_filter *filter);

// Says which pieces went into the binary's counts, if any did, and whether they are enough.
void fleet_describe(const struct binary *binary, const char *name);
// Whether `one` should be used rather than `other`, where both are builds of a file from pieces.
// The newest is the one that appeared last; but it is passed over while its profile is thin.
bool fleet_prefers(const struct binary *one, const struct binary *other);
