// Fetches files from the servers in DEBUGINFOD_URLS. libdebuginfod is loaded only then, as it
// brings an HTTP client and a TLS library with it.
#pragma once

enum debuginfod_file {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

// The new path of the file in debuginfod's cache; NULL if there is no server, library or such file.
char *debuginfod_fetch(const char *build_id, enum debuginfod_file kind);
