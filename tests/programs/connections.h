// Connected pairs of descriptors, and bytes whose place in a stream can be checked.
#pragma once

#include "torture.h"

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

static int ours, theirs;

static inline void connect_unix(int type)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    ours = ends[0], theirs = ends[1];
}

static inline int stream_socket(int domain)
{
    int made = socket(domain, SOCK_STREAM, 0);
    CHECK(made >= 0);
    return made;
}

static inline void set_option(int socket, int option, int value)
{
    CHECK(setsockopt(socket, SOL_SOCKET, option, &value, sizeof value) == 0);
}

// With small buffers, so that transfers block.
static inline void connect_tcp(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = stream_socket(AF_INET);
    ours = stream_socket(AF_INET);
    set_option(listener, SO_RCVBUF, 128 << 10);
    set_option(ours, SO_SNDBUF, 128 << 10);
    CHECK(bind(listener, name, sizeof address) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, name, &(socklen_t){sizeof address}) == 0);
    CHECK(connect(ours, name, sizeof address) == 0 && (theirs = accept(listener, NULL, NULL)) >= 0);
    close(listener);
}

enum {
    PERIOD = 65521, // a prime, so that no lost or repeated buffer goes unseen
    LONGEST = 1 << 20,
};

static char pattern[PERIOD + LONGEST];

static inline void make_pattern(void)
{
    for (uint32_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % PERIOD * 2654435761U >> 24);
}

// The next `size` bytes of the stream.
static inline char *next_bytes(size_t size)
{
    static size_t position;
    char *bytes = pattern + position % PERIOD;
    position += size;
    return bytes;
}

static inline bool are_next(const char *bytes, size_t size)
{
    return memcmp(bytes, next_bytes(size), size) == 0;
}
