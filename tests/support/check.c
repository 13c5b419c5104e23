#include "tests/support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

void assert_ok(struct error *error)
{
    if (error) {
        fail_msg("unexpected error: %s", error->message);
        abort();
    }
}

void assert_error_says(struct error *error, const char *part)
{
    require(error);
    if (!strstr(error->message, part))
        fail_msg("'%s' does not say '%s'", error->message, part);
    error_free(error);
}

uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static char scratch[] = "/tmp/p2b-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *scratch_path(const char *format, ...)
{
    if (strstr(scratch, "XXXXXX")) {
        require(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *name = xvasprintf(format, arguments);
    va_end(arguments);
    return xasprintf("%s/%s", scratch, name);
}

void write_text_file(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        mkdir(parent, 0777);
    }
    FILE *out = fopen(path, "we");
    require(out);
    fputs(text, out);
    fclose(out);
}

const char *shared_folder(void)
{
    const char *folder = getenv("P2B_SHARED") ?: P2B_SOURCE_DIR "/../shared";
    if (access(folder, R_OK) == 0)
        return folder;
    printf("SKIPPED: the public recordings are not in %s\n", folder);
    exit(getenv("P2B_NO_SKIPS") ? 1 : 77);
}
