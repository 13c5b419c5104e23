// awkward MODE MILLISECONDS: code whose true profile could be taken for a biased one, and code that
// look-ahead cannot see.
#include <atomic>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define KEPT extern "C" __attribute__((noipa))

static volatile long sink;
static std::jmp_buf handler;
static long budget_ms;

static bool has_time()
{
    return std::clock() / (CLOCKS_PER_SEC / 1000) < budget_ms;
}

#define BUSY(name)                                                                                 \
    KEPT void name(long turns)                                                                     \
    {                                                                                              \
        for (long i = 0; i < turns; i++)                                                           \
            sink = sink + i;                                                                       \
    }
BUSY(seen)
BUSY(hidden)

template <int depth> __attribute__((noipa)) static void descend(bool throws)
{
    if constexpr (depth > 0)
        descend<depth - 1>(throws);
    else if (throws)
        throw 1;
    else if (sink != -1)
        std::longjmp(handler, 1);
    sink = 0;
}

KEPT void unwind(bool throws)
{
    try {
        if (!setjmp(handler))
            descend<5>(throws);
    } catch (int) {
        sink = 1;
    }
}

KEPT void chase()
{
    // Steps of a full-period generator, so that nothing prefetches them.
    std::vector<unsigned> next(1 << 24);
    for (unsigned i = 0; i < next.size(); i++)
        next[i] = (i * 1664525 + 1013904223) % next.size();
    for (unsigned at = 0; has_time(); sink = at) {
        for (int i = 0; i < 100000; i++)
            at = next[at];
        seen(100000);
    }
}

KEPT void fill()
{
    std::vector<char> bytes(32 << 20);
    while (has_time()) {
        char *start = bytes.data();
        size_t size = bytes.size();
#ifdef __x86_64__
        asm volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(1) : "memory");
#else
        std::memset(start, 1, size);
#endif
        seen(100000);
    }
}

KEPT void wait_in_a_spin()
{
    static std::atomic<bool> done;
    std::thread worker([] {
        while (has_time())
            seen(100000);
        done = true;
    });
    while (!done)
        continue;
    worker.join();
}

// A traced child cannot be stopped by anyone else.
KEPT void share_with_a_traced_child()
{
    pid_t child = fork();
    // This fails while look-ahead has it.
    while (!child && ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 && has_time())
        continue;
    while (has_time())
        (child ? seen : hidden)(100000);
    if (!child)
        _exit(0);
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);)
        ptrace(PTRACE_CONT, child, 0, 0);
}

int main(int, char **argv)
{
    std::string_view mode = argv[1];
    budget_ms = std::strtol(argv[2], nullptr, 10);
    if (mode == "chase")
        chase();
    else if (mode == "fill")
        fill();
    else if (mode == "spin")
        wait_in_a_spin();
    else if (mode == "traced")
        share_with_a_traced_child();
    while (has_time()) {
        for (int i = 0; i < 1000; i++)
            unwind(mode == "throw");
    }
}
