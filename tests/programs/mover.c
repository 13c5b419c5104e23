// mover MILLISECONDS STEP...: does things to the code of libraries built from leaf.c. A step is
// LIBRARY:FUNCTION, which loads one, or a word from the table at the end.
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
};

static void *library;
static char *function;
static long milliseconds;

static char *text(void)
{
    return function - (uintptr_t)function % PAGE;
}

static char *checked(void *memory)
{
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static char *page_at(void *place)
{
    return checked(
        mmap(place, PAGE, PROT_READ | PROT_WRITE, ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0));
}

static char *sealed(char *page)
{
    if (mprotect(page, PAGE, PROT_READ | PROT_EXEC) < 0)
        abort();
    return page;
}

static void move_over(char *page, char *place)
{
    checked(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, place));
}

static void run(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        ((void (*)(void))function)();
}

static void unload(void)
{
    dlclose(library);
}

// As the run-time of llvm-bolt --hugify does.
static void copy_back(void)
{
    char *saved = memcpy(page_at(NULL), text(), PAGE);
    sealed(memcpy(page_at(text()), saved, PAGE));
}

static void copy_after_unmap(void)
{
    char *saved = memcpy(page_at(NULL), text(), PAGE);
    munmap(text(), PAGE);
    // NOLINTBEGIN(clang-analyzer-security.MmapWriteExec): it is executable before it is filled
    char *page = checked(
        mmap(text(), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, ANONYMOUS | MAP_FIXED, -1, 0));
    // NOLINTEND(clang-analyzer-security.MmapWriteExec)
    usleep(20000);
    memcpy(page, saved, PAGE);
}

static void copy_and_remap(void)
{
    move_over(sealed(memcpy(page_at(NULL), text(), PAGE)), text());
}

static void relocate(void)
{
    char *place = page_at(NULL);
    move_over(text(), place);
    function = place + (uintptr_t)function % PAGE;
}

static char *compiled_into(char *page)
{
    // mov $100000, %ecx; 1: dec %ecx; jnz 1b; ret
    static const uint8_t loop[] = {0xb9, 0xa0, 0x86, 0x01, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    memcpy(page + (uintptr_t)function % PAGE, loop, sizeof loop);
    return sealed(page);
}

static void compile_in_place(void)
{
    compiled_into(page_at(text()));
}

static void compile_and_remap(void)
{
    move_over(compiled_into(page_at(NULL)), text());
}

// More mappings than any ring holds.
static void flood(void)
{
    int self = open("/proc/self/exe", O_RDONLY);
    char *place = page_at(NULL);
    for (int i = 0; i < 60000; i++)
        checked(mmap(place, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, self, 0));
}

static void *map_for_ever(void *unused)
{
    for (;;)
        munmap(
            checked(mmap(NULL, 1 << 22, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_POPULATE, -1, 0)),
            1 << 22);
    return unused;
}

static void contend(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, map_for_ever, NULL);
}

static void run_in_children(void)
{
    for (int i = 0; i < 40; i++) {
        if (fork() == 0) {
            run();
            _exit(0);
        }
        wait(NULL);
    }
}

static void await_line(void)
{
    puts("ok");
    fflush(stdout);
    while (getchar() > '\n')
        continue;
}

static const struct {
    const char *name;
    void (*action)(void);
} STEPS[] = {
    {"run", run},
    {"children", run_in_children},
    {"unload", unload},
    {"copy-back", copy_back},
    {"copy-after-unmap", copy_after_unmap},
    {"copy-and-remap", copy_and_remap},
    {"relocate", relocate},
    {"compile-in-place", compile_in_place},
    {"compile-and-remap", compile_and_remap},
    {"flood", flood},
    {"contend", contend},
    {"wait", await_line},
};

int main(int argc, char **argv)
{
    milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (int i = 2; i < argc; i++) {
        char *name = strchr(argv[i], ':');
        if (name) {
            *name++ = '\0';
            if (!(library = dlopen(argv[i], RTLD_NOW)) || !(function = dlsym(library, name)))
                return 1;
            continue;
        }
        size_t step = 0;
        while (strcmp(argv[i], STEPS[step].name) != 0) {
            if (++step == sizeof STEPS / sizeof *STEPS)
                return 2;
        }
        STEPS[step].action();
    }
    _exit(0); // a library's destructor may have been moved or overwritten
}
