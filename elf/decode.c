#include "elf/decode.h"

#include <elf.h>

struct error *decoder_create(uint16_t machine, struct decoder **decoder)
{
    if (machine == EM_AARCH64)
        return decoder_create_aarch64(decoder);
    if (machine != EM_X86_64)
        return error_new("its code (ELF machine %u) is neither x86-64 nor AArch64", machine);
    *decoder = decoder_create_x86_64();
    return NULL;
}
