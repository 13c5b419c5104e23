// load redis|memcached SECONDS PORT...: sends the same seeded requests to servers on loopback,
// checks every reply, and prints how many requests each server answered.
//
// A connection has one request in flight, so a server reads, runs and answers each by itself.
// Several servers take short turns, so that they meet the same drift in the machine's speed.
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

enum {
    CONNECTIONS = 48,
    KEYS_EACH = 64,
    VOLLEYS_A_TURN = 16,
    MAX_SERVERS = 16,
    MAX_VALUE = 200,
    MAX_MESSAGE = 512,
    PATIENCE_SECONDS = 20,
};

struct exchange {
    char request[MAX_MESSAGE];
    char reply[MAX_MESSAGE];
};

struct item {
    char key[16];
    char value[MAX_VALUE + 1];
};

typedef void protocol(const struct item *item, bool must_store, struct exchange *ret);

// Only SET, so that the command's own function runs once a request.
static void speak_redis(const struct item *item, bool must_store, struct exchange *ret)
{
    (void)must_store;
    snprintf(ret->request, MAX_MESSAGE, "*3\r\n$3\r\nSET\r\n$%zu\r\n%s\r\n$%zu\r\n%s\r\n",
             strlen(item->key), item->key, strlen(item->value), item->value);
    snprintf(ret->reply, MAX_MESSAGE, "+OK\r\n");
}

static void speak_memcached(const struct item *item, bool must_store, struct exchange *ret)
{
    size_t size = strlen(item->value);
    if (must_store) {
        snprintf(ret->request, MAX_MESSAGE, "set %s 0 0 %zu\r\n%s\r\n", item->key, size,
                 item->value);
        snprintf(ret->reply, MAX_MESSAGE, "STORED\r\n");
    } else {
        snprintf(ret->request, MAX_MESSAGE, "get %s\r\n", item->key);
        snprintf(ret->reply, MAX_MESSAGE, "VALUE %s 0 %zu\r\n%s\r\nEND\r\n", item->key, size,
                 item->value);
    }
}

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

// The first volleys store every key, and then one request in four does. A key belongs to one
// connection and has one value, so the reply is known whatever order the server's threads run in.
static void compose(protocol *speak, uint64_t volley, unsigned connection, struct exchange *ret)
{
    bool filling = volley < KEYS_EACH;
    unsigned slot = filling ? (unsigned)volley : next_random() % KEYS_EACH;
    unsigned number = slot * CONNECTIONS + connection;
    struct item item = {0};
    snprintf(item.key, sizeof item.key, "key:%u", number);
    memset(item.value, 'a' + (int)(number % 26), 1 + number * 37 % MAX_VALUE);
    speak(&item, filling || next_random() % 4 == 0, ret);
}

static int connect_to(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) ||
        connect(fd, (struct sockaddr *)&address, sizeof address))
        err(1, "cannot connect to port %s", port);
    return fd;
}

static void expect(int fd, const struct exchange *exchange)
{
    char reply[MAX_MESSAGE];
    size_t size = strlen(exchange->reply);
    for (size_t have = 0; have < size;) {
        ssize_t got = recv(fd, reply + have, sizeof reply - have, 0);
        if (got < 0)
            err(1, "no reply to %s", exchange->request);
        if (got == 0)
            errx(1, "the server hung up after %s", exchange->request);
        have += (size_t)got;
        if (have > size || memcmp(reply, exchange->reply, have) != 0)
            errx(1, "wrong reply to %s: %.*s", exchange->request, (int)have, reply);
    }
}

static void fire(const int *sockets, const struct exchange *volley)
{
    for (unsigned i = 0; i < CONNECTIONS; i++) {
        size_t size = strlen(volley[i].request);
        if (send(sockets[i], volley[i].request, size, MSG_NOSIGNAL) != (ssize_t)size)
            err(1, "cannot send %s", volley[i].request);
    }
    for (unsigned i = 0; i < CONNECTIONS; i++)
        expect(sockets[i], &volley[i]);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    static int sockets[MAX_SERVERS][CONNECTIONS];
    static struct exchange turn[VOLLEYS_A_TURN][CONNECTIONS];
    int servers = argc - 3;
    if (servers < 1 || servers > MAX_SERVERS ||
        (strcmp(argv[1], "redis") != 0 && strcmp(argv[1], "memcached") != 0))
        errx(2, "usage: load redis|memcached SECONDS PORT..., with up to %d ports", MAX_SERVERS);
    protocol *speak = strcmp(argv[1], "redis") == 0 ? speak_redis : speak_memcached;
    for (int server = 0; server < servers; server++)
        for (unsigned i = 0; i < CONNECTIONS; i++)
            sockets[server][i] = connect_to(argv[3 + server]);

    uint64_t volleys = 0;
    for (double end = now() + strtod(argv[2], NULL); now() < end; volleys += VOLLEYS_A_TURN) {
        for (unsigned volley = 0; volley < VOLLEYS_A_TURN; volley++)
            for (unsigned i = 0; i < CONNECTIONS; i++)
                compose(speak, volleys + volley, i, &turn[volley][i]);
        for (int server = 0; server < servers; server++)
            for (unsigned volley = 0; volley < VOLLEYS_A_TURN; volley++)
                fire(sockets[server], turn[volley]);
    }
    printf("%llu\n", (unsigned long long)volleys * CONNECTIONS);
    return 0;
}
