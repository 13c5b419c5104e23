#include "collector/perf/kernel/listing.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>

enum {
    NOTES_LIMIT = 1 << 20,
};

static int by_address(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return COMPARE(a->address.v, b->address.v) ?: COMPARE(a->name, b->name);
}

static struct error *explain_hidden_addresses(const char *root)
{
    long restriction = file_read_number(0, "%s/proc/sys/kernel/kptr_restrict", root);
    if (restriction)
        return error_new("kernel.kptr_restrict is %ld, which hides the kernel's addresses (%s)",
                         restriction,
                         restriction == 1 ? "run as root"
                                          : "sudo sysctl kernel.kptr_restrict=1, and run as root");
    return error_new(
        "the kernel's addresses are hidden: with kernel.kptr_restrict at 0 they still need "
        "kernel.perf_event_paranoid of 1 or less (sudo sysctl kernel.perf_event_paranoid=1, or run "
        "as root)");
}

struct error *kallsyms_read(struct kallsyms *kallsyms, const char *root)
{
    *kallsyms = (struct kallsyms){.text = file_read_text("%s/proc/kallsyms", root)};
    if (!kallsyms->text || !*kallsyms->text)
        return error_new(
            "cannot read /proc/kallsyms (it needs CONFIG_KALLSYMS, and containers may mask it)");
    // A line is "ADDRESS TYPE NAME", and perhaps a tab and "[OWNER]".
    for (char *rest = kallsyms->text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!(address >> 63) || strlen(line) < 4)
            continue;
        char type = line[1];
        line += 3;
        const char *name = strsep(&line, "\t");
        line += line && *line == '[';
        vector_push(
            &kallsyms->symbols,
            (struct kernel_symbol){
                {address}, name, strsep(&line, "]") ?: "", strchr("tTwW", type), islower(type)});
    }
    vector_sort(&kallsyms->symbols, by_address);
    return kallsyms->symbols.count ? NULL : explain_hidden_addresses(root);
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    free(kallsyms->text);
    vector_free(&kallsyms->symbols);
}

void modules_read(module_list *modules, const char *root)
{
    AUTO_FREE char *text = file_read_text("%s/proc/modules", root);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct kernel_module module = {0};
        snprintf(module.name, sizeof module.name, "%s", strsep(&line, " "));
        const char *address = line ? strstr(line, " 0x") : NULL;
        if (!address)
            continue;
        module.size = strtoull(line, NULL, 10);
        module.start.v = strtoull(address, NULL, 16);
        if (module.start.v)
            vector_push(modules, module);
    }
}

char *kernel_build_id(const char *root, const char *module)
{
    AUTO_FREE char *path =
        module ? xasprintf("%s/sys/module/%s/notes/.note.gnu.build-id", root, module)
               : xasprintf("%s/sys/kernel/notes", root);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *notes = NULL;
    size_t size = 0;
    error_free(file_read_all(fd, NOTES_LIMIT, &notes, &size));
    for (struct cursor in = cursor_over(notes ?: "", size); !in.failed;) {
        uint64_t name_size = cursor_u32(&in), value_size = cursor_u32(&in), type = cursor_u32(&in);
        const char *name = cursor_take(&in, (name_size + 3) / 4, 4);
        const void *value = cursor_take(&in, (value_size + 3) / 4, 4);
        if (name && value && type == NT_GNU_BUILD_ID && name_size == sizeof "GNU" &&
            memcmp(name, "GNU", sizeof "GNU") == 0)
            return text_hex(value, value_size);
    }
    return xstrdup("");
}
