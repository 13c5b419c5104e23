#include "bpf/support.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

bool bpf_support_has_kernel_types(void)
{
    libbpf_set_print(NULL);
    struct btf *types = btf__load_vmlinux_btf();
    bool found = types != NULL;
    btf__free(types);
    return found;
}
