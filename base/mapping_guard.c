#include "base/mapping_guard.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local struct mapping_guard *current;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (current && info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == page) {
        current->lost_pages = true;
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

void mapping_guard_begin(struct mapping_guard *guard)
{
    current = guard;
    guard->is_active = true;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &set, &guard->earlier_mask);
}

void mapping_guard_end(struct mapping_guard *guard)
{
    if (!guard->is_active)
        return;
    pthread_sigmask(SIG_SETMASK, &guard->earlier_mask, NULL);
    guard->is_active = false;
    current = NULL;
}
