#include "collector/lookahead/pages/code_space.h"

#include <sys/mman.h>

void *code_space_init(struct code_space *space, size_t code_bytes, size_t data_bytes)
{
    const int data = PROT_READ | PROT_WRITE, anonymous = MAP_ANONYMOUS | MAP_NORESERVE;
    uint8_t *near = mmap(NULL, code_bytes + data_bytes, data, MAP_PRIVATE | anonymous, -1, 0);
    uint8_t *code = mmap(NULL, code_bytes, data, MAP_SHARED | anonymous, -1, 0);
    // An old size of 0 maps the same pages a second time.
    if (near == MAP_FAILED || code == MAP_FAILED ||
        mremap(code, 0, code_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, near) == MAP_FAILED ||
        mprotect(near, code_bytes, PROT_READ | PROT_EXEC) < 0)
        return NULL;
    *space = (struct code_space){code, near};
    return near + code_bytes;
}

void code_space_touch(const struct code_space *space, size_t *touched, size_t wanted)
{
    for (; *touched < wanted; *touched += 4096) {
        volatile uint8_t *byte = space->writable + *touched;
        *byte = ((const volatile uint8_t *)space->executable)[*touched];
    }
}
