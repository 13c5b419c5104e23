// Writes that fall short by themselves, each followed by a signal whose handler leaves another
// descriptor in the first argument's register. A recorder that took the handler's return for the
// write's would send the rest there.
#include "torture.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

static int decoy[2];

static int handle(int signal)
{
    (void)signal;
    return decoy[1];
}

static void write_short(int flags)
{
    static char bytes[1 << 17];
    int ends[2], strays;
    CHECK(pipe(decoy) == 0 && fcntl(decoy[0], F_SETPIPE_SZ, 1 << 20) > 0);
    struct sigaction action = {.sa_handler = (void (*)(int))(void (*)(void))handle,
                               .sa_flags = flags};
    // A write to this pipe raises SIGIO as it returns.
    CHECK(sigaction(SIGIO, &action, NULL) == 0 && pipe2(ends, O_NONBLOCK) == 0);
    CHECK(fcntl(ends[0], F_SETPIPE_SZ, 4096) > 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0 &&
          fcntl(ends[0], F_SETFL, O_ASYNC | O_NONBLOCK) == 0);
    while (time_left()) {
        CHECK(!(flags & SA_RESETHAND) || sigaction(SIGIO, &action, NULL) == 0);
        ssize_t written = write(ends[1], bytes, sizeof bytes);
        CHECK(ioctl(decoy[0], FIONREAD, &strays) == 0 && strays == 0);
        CHECK(written > 0 && read(ends[0], bytes, sizeof bytes) == written);
    }
}

static void own_stack(void)
{
    write_short(0);
}

static void use_alternate_stack(void)
{
    static char stack[1 << 17];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
}

static void one_shot(void)
{
    write_short(SA_RESETHAND);
}

static void alternate_stack_alone(void)
{
    use_alternate_stack();
    write_short(SA_ONSTACK);
}

static void alternate_stack(void)
{
    use_alternate_stack();
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = _exit, .sa_flags = SA_ONSTACK},
                    NULL) == 0);
    write_short(SA_ONSTACK);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"own_stack", own_stack},
        {"alternate_stack", alternate_stack},
        {"one_shot", one_shot},
        {"alternate_stack_alone", alternate_stack_alone},
        {0},
    };
    return run_named(cases, argc, argv);
}
