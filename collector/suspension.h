// While the collector is stopped, as by Ctrl-Z, it must hold none of the program's threads: they
// would stay frozen with it. Any number of holds can be open at once.
#pragma once

#include <stdbool.h>

void suspension_defer(void);
void suspension_permit(void);

// Waits for the open holds to close, and keeps new ones out until suspension_end(). Gives up after
// a second, as a hold can wait for long on a thread that has not stopped yet.
bool suspension_begin(void);
void suspension_end(void);
