// The program that tools/demo optimises: runs the SQL on stdin ROUNDS times, each on a new
// in-memory database, and prints a checksum of all results.
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static int add_row(void *context, int count, char **values, char **names)
{
    (void)names;
    unsigned long *checksum = context;
    for (int i = 0; i < count; i++) {
        for (const char *at = values[i] ? values[i] : ""; *at; at++)
            *checksum = *checksum * 131 + (unsigned char)*at;
    }
    return 0;
}

int main(int argc, char **argv)
{
    static char script[1 << 16];
    if (argc != 2 || !fread(script, 1, sizeof script - 1, stdin)) {
        fputs("usage: runner ROUNDS <script.sql\n", stderr);
        return 2;
    }
    unsigned long checksum = 0;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        sqlite3 *database;
        if (sqlite3_open(":memory:", &database) ||
            sqlite3_exec(database, script, add_row, &checksum, NULL)) {
            fprintf(stderr, "runner: %s\n", sqlite3_errmsg(database));
            return 1;
        }
        sqlite3_close(database);
    }
    printf("checksum %lx\n", checksum);
    return 0;
}
