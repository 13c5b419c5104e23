#include "bpf/call_hooks.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <tracker.skel.h>
#include <unistd.h>

// The kernel's wrapper of each call, which takes the task's registers. Unlike the functions behind
// them, these keep their names from release to release.
#ifdef __x86_64__
#define WRAPPER_PREFIX "__x64_sys_"
#else
#define WRAPPER_PREFIX "__arm64_sys_"
#endif

struct error *call_hooks_choose(struct tracker *program, enum bpf_hooks hooks)
{
    const struct {
        struct bpf_program *hook;
        const char *function;
        bool is_optional; // in the kernel's configuration
    } wrappers[] = {
        {program->progs.after_mmap, WRAPPER_PREFIX "mmap", false},
        {program->progs.after_mprotect, WRAPPER_PREFIX "mprotect", false},
        {program->progs.after_mremap, WRAPPER_PREFIX "mremap", false},
        {program->progs.before_munmap, WRAPPER_PREFIX "munmap", false},
        {program->progs.after_pkey_mprotect, WRAPPER_PREFIX "pkey_mprotect", true},
        {program->progs.after_shmat, WRAPPER_PREFIX "shmat", true},
    };
    bool on_all_calls = hooks == BPF_HOOKS_ON_ALL_CALLS;
    bpf_program__set_autoload(program->progs.before_any_call, on_all_calls);
    bpf_program__set_autoload(program->progs.after_any_call, on_all_calls);
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        bool is_used = !on_all_calls && bpf_program__set_attach_target(wrappers[i].hook, 0,
                                                                       wrappers[i].function) == 0;
        if (!is_used && !on_all_calls && !wrappers[i].is_optional)
            return error_errno(errno, "the kernel does not describe %s", wrappers[i].function);
        bpf_program__set_autoload(wrappers[i].hook, is_used);
    }
    return NULL;
}

// Link-time optimisation may copy a wrapper into its caller, and leave the hook on the original.
struct error *call_hooks_test(const struct tracker *program)
{
    static const struct {
        long number;
        enum bpf_hook hook;
    } calls[] = {{SYS_mmap, BPF_AFTER_MMAP},
                 {SYS_mprotect, BPF_AFTER_MPROTECT},
                 {SYS_mremap, BPF_AFTER_MREMAP},
                 {SYS_munmap, BPF_BEFORE_MUNMAP}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        // With no length and an address inside a page, each fails and changes nothing.
        syscall(calls[i].number, 1L, 0L, 0L, 0L, -1L, 0L);
        if (!__atomic_load_n(&program->bss->has_run[calls[i].hook], __ATOMIC_ACQUIRE))
            return error_new("the kernel accepts hooks on its functions, but does not run them");
    }
    return NULL;
}
