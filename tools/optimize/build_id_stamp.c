#include "tools/optimize/build_id_stamp.h"

#include "base/memory.h"
#include "elf/sections.h"

#include <errno.h>
#include <fcntl.h>
#include <md5.h>
#include <sys/param.h>

struct error *build_id_stamp(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot open what llvm-bolt wrote");
    AUTO(elf_handle_cleanup) Elf *elf = elf_handle_open(fd);
    struct elf_section section;
    GElf_Nhdr note;
    size_t name_offset, id_offset;
    if (!elf || !elf_section_named(elf, ".note.gnu.build-id", &section) ||
        !gelf_getnote(elf_section_data(&section), 0, &note, &name_offset, &id_offset) ||
        note.n_descsz < 4)
        return NULL;
    MD5_CTX state;
    MD5Init(&state);
    uint8_t bytes[1 << 16], digest[MD5_DIGEST_LENGTH];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        MD5Update(&state, bytes, (size_t)size);
    MD5Final(digest, &state);
    size_t kept = (note.n_descsz + 1) / 2, size = MIN(note.n_descsz - kept - 1, sizeof digest);
    if (pwrite(fd, digest, size, (off_t)(section.header.sh_offset + id_offset + kept)) < 0)
        return error_errno(errno, "cannot write %s", path);
    return NULL;
}
