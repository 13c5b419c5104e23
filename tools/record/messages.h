// The lines that begin and end a run.
#pragma once

#include "tools/record/session.h"

// What is being recorded, and how.
void messages_start(const struct session *session);

// The binaries by share, what is wrong with the profiles, and the command to run next.
void messages_run(const struct session *session, const struct profile *profile,
                  const result_list *results);

// In its place, for a run that replaced nothing. Returns whether that is an error, as it is if a
// profile of some file was asked for.
bool messages_withheld(const struct session *session, const struct profile *profile);

// Prints an error for each file named with --binary that has no profile, and what got the samples
// instead. Returns whether there was one.
bool messages_missing_profiles(const struct options *options, const result_list *results);
