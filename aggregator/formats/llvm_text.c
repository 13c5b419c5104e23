#include "aggregator/formats/llvm_text.h"

#include "aggregator/formats/llvm.h"
#include "aggregator/formats/llvm_binary.h"
#include "base/text.h"

#include <inttypes.h>

struct writer {
    FILE *out;
    const struct source_profile *profile;
    struct u64_map spellings; // of names, by their address
};

// The format has no quoting, so what would read as its own syntax is spelled as \xNN.
static char *spell(const char *name, bool in_context)
{
    AUTO_FREE char *printable = text_printable(name);
    char *spelled = xcalloc(strlen(printable) + 1, strlen("\\xNN")), *end = spelled;
    for (const char *at = printable; *at; at++) {
        bool misleads =
            at == printable ? strchr(" #[!0123456789", *at) != NULL : *at == ' ' && at[1] == '@';
        misleads |= *at == ':' && (in_context || (at[1] >= '0' && at[1] <= '9'));
        end += misleads ? sprintf(end, "\\x%02x", (unsigned char)*at) : sprintf(end, "%c", *at);
    }
    return spelled;
}

static void write_name(struct writer *writer, const char *name)
{
    struct u64_slot *slot = u64_map_insert(&writer->spellings, (uintptr_t)name);
    if (!slot->pointer)
        slot->pointer = spell(name, writer->profile->has_contexts);
    fputs_unlocked(slot->pointer, writer->out);
}

static void write_key(FILE *out, source_key key)
{
    if ((uint32_t)key)
        fprintf(out, "%u.%u", source_key_offset(key), (uint32_t)key);
    else
        fprintf(out, "%u", source_key_offset(key));
}

static int most_called_first(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: strcmp(a->name, b->name);
}

// NOLINTBEGIN(misc-no-recursion): the depths of scopes and of contexts are limited

static void write_body(struct writer *writer, const struct record *record, int indent)
{
    FILE *out = writer->out;
    vector_each (line, &record->lines) {
        fprintf(out, "%*s", indent, "");
        write_key(out, line->key);
        fprintf(out, ": %" PRIu64, line->count);
        vector_sort(&line->targets, most_called_first);
        vector_each (target, &line->targets) {
            fputc_unlocked(' ', out);
            write_name(writer, target->name);
            fprintf(out, ":%" PRIu64, target->count);
        }
        fputc_unlocked('\n', out);
    }
    vector_each (callee, &record->callees) {
        if (!source_profile_nests(writer->profile, *callee))
            continue;
        fprintf(out, "%*s", indent, "");
        write_key(out, (*callee)->site);
        fputs_unlocked(": ", out);
        write_name(writer, (*callee)->name);
        fprintf(out, ":%" PRIu64 "\n", (*callee)->total);
        write_body(writer, *callee, indent + 1);
    }
    if (writer->profile->has_probes)
        fprintf(out, "%*s!CFGChecksum: %" PRIu64 "\n", indent, "", record->checksum);
    if (llvm_attributes(record))
        fprintf(out, "%*s!Attributes: %u\n", indent, "", llvm_attributes(record));
}

static void write_context(struct writer *writer, const struct record *record)
{
    if (record->caller != &writer->profile->root) {
        write_context(writer, record->caller);
        fputc_unlocked(':', writer->out);
        write_key(writer->out, record->site);
        fputs_unlocked(" @ ", writer->out);
    }
    write_name(writer, record->name);
}

// NOLINTEND(misc-no-recursion)

static struct error *write_llvm_text(FILE *out, const struct format_input *input)
{
    const struct source_profile *profile = &input->resolved->source;
    struct writer writer = {out, .profile = profile};
    AUTO_VECTOR record_list records = source_profile_outermost(profile);
    vector_each (record, &records) {
        fputs_unlocked(profile->has_contexts ? "[" : "", out);
        write_context(&writer, *record);
        fprintf(out, "%s:%" PRIu64 ":%" PRIu64 "\n", profile->has_contexts ? "]" : "",
                (*record)->total, (*record)->head);
        write_body(&writer, *record, 1);
    }
    u64_map_each (slot, &writer.spellings)
        free(slot->pointer);
    u64_map_clear(&writer.spellings);
    return NULL;
}

const struct format LLVM_TEXT_FORMAT = {
    .name = "llvm",
    .extension = ".prof",
    .outlives_build = true,
    .compiler = COMPILER_LLVM,
    .has_contexts = true,
    .preferred = &LLVM_BINARY_FORMAT,
    .write = write_llvm_text,
    .advise = llvm_advise,
};
