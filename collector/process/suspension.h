// While the collector is stopped, as by Ctrl-Z, it must hold none of the program's threads, which
// would stay frozen with it. Each hold lies between a defer and a permit; holds may overlap.
#pragma once

#include <stdbool.h>

void suspension_defer(void);
void suspension_permit(void);
// For a hold that only the end of the calling thread can close, which must come soon.
void suspension_permit_once_gone(void);
// Whether a hold that is merely waiting should close now.
bool suspension_is_wanted(void);

// Waits for the open holds to close, and keeps new ones out until suspension_end(). Gives up after
// a second, as a hold can wait for long on a thread that has not stopped yet.
void suspension_begin(void);
void suspension_end(void);
