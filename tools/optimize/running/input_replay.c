#include "tools/optimize/running/input_replay.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

void input_replay_init(struct input_replay *replay, const char *spool)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) < 0)
        return;
    if (S_ISREG(status.st_mode))
        *replay = (struct input_replay){xstrdup("/proc/self/fd/0"),
                                        .start = lseek(STDIN_FILENO, 0, SEEK_CUR)};
    else if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        *replay = (struct input_replay){xstrdup(spool), .awaits_saving = true};
}

// The spool is written first, so it holds all that the program has read. If it cannot be written,
// it is removed, which input_replay_end_run() notices.
static _Noreturn void save(const char *path, FILE *spool, FILE *program)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!spool || !program)
        _exit(unlink(path));
    char bytes[1 << 16];
    for (ssize_t size; (size = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;) {
        if (!fwrite(bytes, (size_t)size, 1, spool) || fflush(spool) != 0)
            _exit(unlink(path));
        if (!fwrite(bytes, (size_t)size, 1, program) || fflush(program) != 0)
            break;
    }
    _exit(0);
}

static struct error *start_saving(struct input_replay *replay, int *fd)
{
    int ends[2];
    AUTO_CLOSE int spool = open(replay->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (spool < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(errno, "cannot save standard input in %s", replay->path);
    *fd = ends[0];
    AUTO_CLOSE int program = ends[1];
    replay->awaits_saving = false;
    replay->saver = fork();
    if (replay->saver == 0) {
        close(*fd);
        save(replay->path, fdopen(spool, "w"), fdopen(program, "w"));
    }
    return replay->saver < 0 ? error_errno(errno, "cannot save standard input") : NULL;
}

struct error *input_replay_open(struct input_replay *replay, int *fd)
{
    *fd = -1;
    if (!replay->path)
        return NULL;
    if (replay->awaits_saving)
        return start_saving(replay, fd);
    *fd = open(replay->path, O_RDONLY | O_CLOEXEC);
    if (*fd < 0 || lseek(*fd, replay->start, SEEK_SET) < 0)
        return error_errno(errno, "cannot read standard input again");
    return NULL;
}

struct error *input_replay_end_run(struct input_replay *replay)
{
    if (replay->saver <= 0)
        return NULL;
    // If it has been reaped with the other children, its pid is no longer ours to signal.
    if (waitpid(replay->saver, NULL, WNOHANG) == 0) {
        kill(replay->saver, SIGKILL);
        waitpid(replay->saver, NULL, 0);
    }
    replay->saver = 0;
    if (access(replay->path, F_OK) == 0)
        return NULL;
    return error_new("there is no room for standard input in %s; give it as a file, or set TMPDIR",
                     replay->path);
}

void input_replay_deinit(struct input_replay *replay)
{
    error_free(input_replay_end_run(replay));
    free(replay->path);
}
