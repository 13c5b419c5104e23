// Functions that the compilers clone, split or outline under names with suffixes. Each calls
// often() a thousand times for one call of rare(), which only a profile can tell.
#include <coroutine>

#define OUTLINED __attribute__((noinline))

static volatile unsigned sink;

extern "C" OUTLINED void rare()
{
    sink = sink + 1029;
}

extern "C" OUTLINED void often()
{
    sink = sink + 5;
}

struct job {
    struct promise_type {
        job get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<> handle;
};

OUTLINED job coroutine(int rounds)
{
    for (;;) {
        for (int i = 0; i < rounds; i++) {
            if (sink % 1024 == 5)
                rare();
            else
                often();
        }
        co_await std::suspend_always{};
    }
}

extern "C" __attribute__((target_clones("sse4.2", "default"))) void for_each_cpu(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        if (sink % 1024 == 6)
            rare();
        else
            often();
    }
}

static OUTLINED void specialised(int rounds, unsigned wanted, int /*unused*/)
{
    for (int i = 0; i < rounds; i++) {
        if (sink % 1024 == wanted)
            rare();
        else
            often();
    }
}

extern "C" OUTLINED void parallel(int rounds)
{
    sink = sink + 2;
#pragma omp parallel num_threads(1)
    for (int i = 0; i < rounds; i++) {
        if (sink % 1024 == 8)
            rare();
        else
            often();
    }
}

int main(int argc, char ** /*argv*/)
{
    int rounds = 500 * argc;
    job started = coroutine(rounds);
    for (int i = 0; i < 30000; i++) {
        started.handle.resume();
        for_each_cpu(rounds);
        specialised(rounds, 7, i);
        parallel(rounds);
    }
}
