#include "aggregator/export/claim.h"

#include "aggregator/model/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>

// A directory cannot be write-locked, and read locks never conflict. So each kind of run read-locks
// its own byte, and finds rivals by testing for a write lock with F_OFD_GETLK.
enum {
    BYTE_OF_REPLACING,
    BYTE_OF_APPENDING,
    BYTE_COUNT,
};

struct error *claim_take(struct claim *claim, const struct directory *directory, bool appends)
{
    struct flock rival = {
        .l_type = F_WRLCK, .l_start = BYTE_OF_REPLACING, .l_len = appends ? 1 : BYTE_COUNT};
    struct flock own = {
        .l_type = F_RDLCK, .l_start = appends ? BYTE_OF_APPENDING : BYTE_OF_REPLACING, .l_len = 1};
    AUTO_CLOSE int fd = openat(directory->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_OFD_GETLK, &rival) < 0 || fcntl(fd, F_OFD_SETLK, &own) < 0)
        return error_errno(errno, "cannot lock %s", directory->path);
    if (rival.l_type != F_UNLCK)
        return error_new("another run is writing into %s, which runs can share only if all have "
                         "--append",
                         directory->path);
    *claim = (struct claim){true, take_fd(&fd)};
    return NULL;
}

// Locks a byte of the file's directory, chosen by the hash of the name. No flock() is held here, so
// it locks before it tests: of two racing runs, at least one then sees the other.
struct error *claim_take_file(struct claim *claim, const char *path)
{
    const char *slash = strrchr(path, '/');
    off_t byte = BYTE_COUNT + (off_t)(hash_text(slash ? slash + 1 : path) >> 2);
    struct flock own = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock rival = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &own) < 0 || fcntl(fd, F_OFD_GETLK, &rival) < 0)
        return error_errno(errno, "cannot lock the directory of %s", path);
    if (rival.l_type != F_UNLCK)
        return error_new("another run is writing %s; give each a file of its own", path);
    *claim = (struct claim){true, take_fd(&fd)};
    return NULL;
}

void claim_release(struct claim *claim)
{
    if (claim->is_held)
        close(claim->fd);
    claim->is_held = false;
}
