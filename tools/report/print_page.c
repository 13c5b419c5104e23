#include "base/memory.h"
#include "tools/report/print.h"

#include <string.h>

#define INCLUDE(file) ".incbin \"" P2B_SOURCE_DIR "/tools/report/page/" file "\"\n"

extern const char page_html[], page_style[], page_script[];
// clang-format off
__asm__(".pushsection .rodata\n"
        "page_html:" INCLUDE("page.html") ".byte 0\n"
        "page_style:" INCLUDE("style.css") ".byte 0\n"
        "page_script:"
        INCLUDE("widgets.js")
        INCLUDE("data.js")
        INCLUDE("heat_map.js")
        INCLUDE("overview.js")
        INCLUDE("listing.js")
        INCLUDE("function.js")
        INCLUDE("main.js") ".byte 0\n"
        ".popsection");
// clang-format on

// Nothing in a name can then end the element that holds the data.
static int write_escaped(const char *text, size_t size, void *out)
{
    if (!memchr(text, '<', size))
        return fwrite(text, 1, size, out) == size ? 0 : -1;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return 0;
}

// Returns what follows the mark.
static const char *write_up_to(FILE *out, const char *text, const char *mark)
{
    const char *place = strstr(text, mark);
    fwrite(text, 1, (size_t)(place - text), out);
    return place + strlen(mark);
}

void print_page(FILE *out, const json_t *data)
{
    const char *rest = write_up_to(out, page_html, "PAGE_STYLE");
    fputs(page_style, out);
    rest = write_up_to(out, rest, "REPORT_DATA");
    json_dump_callback(json_object_get(data, "report"), write_escaped, out,
                       JSON_COMPACT | JSON_REAL_PRECISION(6));
    rest = write_up_to(out, rest, "PAGE_SCRIPT");
    fputs(page_script, out);
    // They are most of the file, and come last so that the first view need not wait for them.
    rest = write_up_to(out, rest, "PAGE_LISTINGS");
    const json_t *listings = json_object_get(data, "listings");
    for (size_t i = 0; i < json_array_size(listings); i++)
        fprintf(out, "<script type=\"text/plain\" id=\"listing%zu\">%s</script>\n", i,
                json_string_value(json_array_get(listings, i)));
    fputs(rest, out);
}
