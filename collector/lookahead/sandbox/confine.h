// Takes every right from the calling process, for good.
#pragma once

#include <stdbool.h>

// Closes all descriptors but `kept`, drops all capabilities, and leaves the system calls that use
// descriptors it is given: recvmsg, write, pread and close. Any other ends the process. Uses no
// malloc. False with errno set on failure.
bool confine_self(int kept);
