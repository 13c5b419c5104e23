// loader STEP...: loads libraries and runs their hot functions. A step is LIBRARY:FUNCTION, which
// prints where the function was; "block", which occupies the last library's place; or "split",
// which makes the next library's code arrive in one mapping for each page.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

static int map_page_by_page(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    if (strcmp(object->dlpi_name, path) != 0)
        return 0;
    int fd = open(path, O_RDONLY);
    for (const ElfW(Phdr) *load = object->dlpi_phdr; load < object->dlpi_phdr + object->dlpi_phnum;
         load++) {
        for (size_t at = 0;
             load->p_type == PT_LOAD && (load->p_flags & PF_X) && at < load->p_filesz; at += PAGE) {
            // Neighbours of different kinds cannot be merged again.
            int kind = at / PAGE % 2 ? MAP_SHARED : MAP_PRIVATE;
            if (mmap((char *)object->dlpi_addr + load->p_vaddr + at, PAGE, PROT_READ | PROT_EXEC,
                     kind | MAP_FIXED, fd, (off_t)(load->p_offset + at)) == MAP_FAILED)
                return -1;
        }
    }
    return 1;
}

int main(int argc, char **argv)
{
    Dl_info last = {0};
    int split = 0;
    for (int i = 1; i < argc; i++) {
        char *name = strchr(argv[i], ':');
        if (!name) {
            split = strcmp(argv[i], "split") == 0;
            if (!split && mmap(last.dli_fbase, (size_t)4 * PAGE, PROT_NONE,
                               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
                return 1;
            continue;
        }
        *name++ = '\0';
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*function)(long) = library ? dlsym(library, name) : NULL;
        if (!function || (split && dl_iterate_phdr(map_page_by_page, argv[i]) != 1))
            return 1;
        dladdr((void *)function, &last);
        printf("%p\n", (void *)function);
        function(150);
        dlclose(library);
    }
    return 0;
}
