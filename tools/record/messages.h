// The lines that begin and end a run.
#pragma once

#include "tools/record/session.h"

// What is being recorded, and how.
void messages_start(const struct session *session);

// The binaries by share, what is wrong with the profiles, and the command to run next.
void messages_run(const struct session *session, const struct profile *profile,
                  const result_list *results);

// Replaces messages_run() when the run was too small to replace the earlier profiles. Returns
// whether that is an error, which it is with --binary.
bool messages_withheld(const struct session *session, const struct profile *profile);

// Prints an error for each file named with --binary that has no profile, and what got the samples
// instead. Returns whether there was one.
bool messages_missing_profiles(const struct options *options, const result_list *results);
