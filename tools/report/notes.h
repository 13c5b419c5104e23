// Why a function has no profile, or was not optimised.
#pragma once

#include "tools/report/bolt_log.h"
#include "tools/report/study.h"

// What the counts and the binary show. It adds the functions that only dropped counts and control
// samples fell in.
void notes_from_profile(struct study *study, const struct binary *binary);
// For a function that was asked for by name.
void notes_explain_absence(struct profiled_function *function);

// Keeps the binary's names, by which notes_from_log() knows it.
void notes_remember_names(const struct study *study);
// A log does not say which binary it is of, so it goes to the one that has most of the functions
// that it names. False if none has nearly all.
bool notes_from_log(const binary_view_list *binaries, const struct bolt_log *log);
