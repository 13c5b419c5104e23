// Threads whose right profile is known.
#include "torture.h"

#include <sys/mman.h>

#define WORKER(name)                                                                               \
    APART void *name(void *argument)                                                               \
    {                                                                                              \
        while (time_left())                                                                        \
            work(1000000);                                                                         \
        return argument;                                                                           \
    }

WORKER(first)
WORKER(second)
WORKER(third)
WORKER(fourth)

static void *sleep_on(void *argument)
{
    pause();
    return argument;
}

static void four_alike(void)
{
    pthread_t threads[] = {start_thread(first, NULL), start_thread(second, NULL),
                           start_thread(third, NULL)};
    fourth(NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *wake_late(void *argument)
{
    usleep(400000);
    return first(argument);
}

static void one_among_sleepers(void)
{
    pthread_t busy = 0;
    for (int i = 0; i < 1000; i++) {
        pthread_t thread = start_thread(i == 700 ? wake_late : sleep_on, NULL);
        busy = i == 700 ? thread : busy;
    }
    pthread_join(busy, NULL);
}

static volatile unsigned long modulus = 1000003, result;

APART void reads_a_global(void)
{
    unsigned long value = 1;
    for (long i = 0; i < 100000; i++)
        value = (value * 31 + 7) % modulus;
    result = value;
}

static void loop_beside_a_sleeper(void)
{
    start_thread(sleep_on, NULL);
    while (time_left())
        reads_a_global();
}

static atomic_int lock;

// It counts as it waits and has no pause, so that only the polling gives it away.
APART long acquire(void)
{
    long spins = 0;
    while (atomic_load(&lock) || atomic_exchange(&lock, 1))
        spins++;
    return spins;
}

APART void *contend(void *argument)
{
    while (time_left()) {
        for (int i = 0; i < 1000; i++) {
            acquire();
            work(100);
            lock = 0;
            work(300);
        }
    }
    return argument;
}

static void contention(void)
{
    pthread_t other = start_thread(contend, NULL);
    contend(NULL);
    pthread_join(other, NULL);
}

APART void called_by_old_code(void)
{
    work(10);
}

APART void called_by_new_code(void)
{
    work(10);
}

// A loop that calls `callee` many times is written over the last, in the same page.
static void run_generated(unsigned char *page, void (*callee)(void), long until)
{
#ifdef __x86_64__
    unsigned char code[] = {0x53, 0xbb, 0x40, 0x42, 0x0f, 0,    0x48, 0xb8, 0,    0,    0,    0,
                            0,    0,    0,    0,    0xff, 0xd0, 0xff, 0xcb, 0x75, 0xf0, 0x5b, 0xc3};
    memcpy(code + 8, (const void *)&callee, sizeof callee);
#else
    unsigned code[10] = {0xa9bf7bf3, 0x52a00053, 0x580000c0, 0xd63f0000,
                         0x71000673, 0x54ffffa1, 0xa8c17bf3, 0xd65f03c0};
    memcpy(code + 8, (const void *)&callee, sizeof callee);
#endif
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache((char *)page, (char *)page + sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    while (now_ms() < until)
        ((void (*)(void))page)();
}

static void generated_code(void)
{
    unsigned char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run_generated(page, called_by_old_code, now_ms() + (deadline - now_ms()) / 4);
    run_generated(page, called_by_new_code, deadline);
}

int main(int argc, char **argv)
{
    static const struct torture cases[] = {
        {"four_alike", four_alike},
        {"one_among_sleepers", one_among_sleepers},
        {"loop_beside_a_sleeper", loop_beside_a_sleeper},
        {"contention", contention},
        {"generated_code", generated_code},
        {0},
    };
    return run_named(cases, argc, argv);
}
