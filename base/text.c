#include "base/text.h"

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    FILE_NAME_LIMIT = 160
};

static bool is_control(uint32_t code)
{
    bool reorders_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

// The length of the printable UTF-8 character at `text`, or 0 if there is none.
static size_t printable_length(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return !is_control(bytes[0]);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool valid = code >= smallest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return valid && !is_control(code) ? length : 0;
}

// Writes unprintable bytes, and those in `also`, as \xNN.
static char *escape(const char *text, const char *also)
{
    char *result = xcalloc(strlen(text) + 1, 4);
    for (char *out = result; *text;) {
        size_t length = strchr(also, *text) ? 0 : printable_length(text);
        if (length) {
            out = mempcpy(out, text, length);
            text += length;
        } else {
            out += snprintf(out, 5, "\\x%02x", (unsigned char)*text++);
        }
    }
    return result;
}

char *text_printable(const char *text)
{
    return escape(text, "");
}

char *text_shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+./,:@%";
    if (*text && !text[strspn(text, plain)])
        return xstrdup(text);
    AUTO_FREE char *printable = text_printable(text);
    if (strcmp(printable, text) != 0) {
        AUTO_FREE char *escaped = escape(text, "'\\");
        return xasprintf("$'%s'", escaped);
    }
    AUTO_FREE char *quoted = xcalloc(strlen(text) + 1, 4);
    for (char *out = quoted; *text; text++)
        out = *text == '\'' ? mempcpy(out, "'\\''", 4) : mempcpy(out, text, 1);
    return xasprintf("'%s'", quoted);
}

char *text_csv_field(const char *text)
{
    AUTO_FREE char *escaped = escape(text, ",\"");
    return xasprintf("%s%s", *escaped && strchr("=+-@", *escaped) ? "'" : "", escaped);
}

char *text_file_name(const char *path)
{
    const char *text = basename(path);
    char *name = xcalloc(FILE_NAME_LIMIT + 4, 1);
    for (size_t used = 0; text[used] && used < FILE_NAME_LIMIT;) {
        size_t length = printable_length(text + used);
        memcpy(name + used, length ? text + used : "_", length ?: 1);
        used += length ?: 1;
    }
    if (!*name)
        *name = '_';
    return name;
}

char *text_hex(const void *bytes, size_t size)
{
    char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return text;
}

char *text_join(const string_list *parts, const char *separator)
{
    char *text = xstrdup("");
    vector_each (part, parts) {
        AUTO_FREE char *earlier = text;
        text = xasprintf("%s%s%s", earlier, part == parts->items ? "" : separator, *part);
    }
    return text;
}
