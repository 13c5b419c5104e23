#include "base/memory.h"
#include "tools/report/print.h"

#include <string.h>

extern const char page_template[];
__asm__(".pushsection .rodata\n"
        "page_template: .incbin \"" P2B_SOURCE_DIR "/tools/report/page.html\"\n"
        ".byte 0\n"
        ".popsection");

// Nothing in a name can then end the element that holds the data.
static int write_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return 0;
}

void print_page(FILE *out, const json_t *report)
{
    static const char mark[] = "REPORT_DATA";
    const char *place = strstr(page_template, mark);
    fwrite(page_template, 1, (size_t)(place - page_template), out);
    json_dump_callback(report, write_escaped, out, JSON_COMPACT | JSON_REAL_PRECISION(6));
    fputs(place + strlen(mark), out);
}
