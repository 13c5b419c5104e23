#include "tests/support/lookahead/specimen.h"

#include "tests/support/check.h"
#include "tests/support/lookahead/machine.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void map(uintptr_t address, size_t size, int rights, int flags, int fd)
{
    // NOLINTNEXTLINE(*MmapWriteExec): code that rewrites itself needs such a page
    if (mmap((void *)address, size, rights, flags | MAP_FIXED_NOREPLACE, fd, 0) == MAP_FAILED)
        _exit(1);
}

static _Noreturn void be_specimen(void)
{
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS, data = PROT_READ | PROT_WRITE;
    int file = memfd_create("specimen", 0);
    if (ftruncate(file, PAGE_BYTES) < 0)
        _exit(1);
    map(SPECIMEN_CODE, (size_t)2 * PAGE_BYTES, PROT_READ | PROT_EXEC, anonymous, -1);
    map(SPECIMEN_DATA, SPECIMEN_DATA_BYTES, data, anonymous, -1);
    map(SPECIMEN_READ_ONLY, PAGE_BYTES, PROT_READ, anonymous, -1);
    map(SPECIMEN_NO_ACCESS, PAGE_BYTES, PROT_NONE, anonymous, -1);
    map(SPECIMEN_WRITABLE_CODE, PAGE_BYTES, data | PROT_EXEC, anonymous, -1);
    map(SPECIMEN_SHARED, PAGE_BYTES, data, MAP_SHARED, file);
    map(SPECIMEN_SHARED_AGAIN, PAGE_BYTES, data, MAP_SHARED, file);
    map(SPECIMEN_FILE_CODE, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, file);
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    __builtin_trap();
}

void specimen_start(struct specimen *specimen)
{
    pid_t pid = fork();
    if (!pid)
        be_specimen();
    int status;
    require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
    AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
    *specimen = (struct specimen){pid, .memory = open(path, O_RDWR)};
    require(thread_state_read_general(&specimen->state, pid) &&
            thread_state_read_extended(&specimen->state, pid));
    machine_set_stack(&specimen->state, SPECIMEN_DATA + SPECIMEN_DATA_BYTES - 256);
}

void specimen_end(struct specimen *specimen)
{
    close(specimen->memory);
    kill(specimen->pid, SIGKILL);
    waitpid(specimen->pid, NULL, 0);
}

void specimen_write(const struct specimen *specimen, uint64_t address, const void *bytes,
                    size_t size)
{
    require(pwrite(specimen->memory, bytes, size, (off_t)address) == (ssize_t)size);
}

void specimen_set_state(struct specimen *specimen, uint64_t address)
{
    machine_write_state(specimen->pid, &specimen->state, address);
}
