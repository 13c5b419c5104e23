#include "base/text.h"
#include "tools/convert/outputs.h"

#include <errno.h>
#include <inttypes.h>

enum {
    TEXT_WIDTH = 40,
};

struct listing {
    const struct listing_options *options;
    struct function_table functions;
    struct flow_cache flows;
    struct source_profile names;
    struct source_keys source_keys;
};

static void listing_deinit(struct listing *listing)
{
    source_keys_deinit(&listing->source_keys);
    source_profile_clear(&listing->names);
    flow_cache_deinit(&listing->flows);
    function_table_deinit(&listing->functions);
}

static char *shown_name(struct listing *listing, const char *name)
{
    return text_printable(
        listing->options->canonical_names ? source_keys_name(&listing->source_keys, name) : name);
}

// Innermost first, with discriminators as the binary has them.
static void print_place(struct listing *listing, struct source_place place)
{
    for (; place.scope; place = scope_call_place(place.scope)) {
        AUTO_FREE char *name = shown_name(listing, place.scope->name);
        printf("%s:%u", name,
               source_key_offset(source_keys_position(&listing->source_keys, place)));
        if (place.position.discriminator)
            printf(".%u", place.position.discriminator);
        fputs(place.scope->caller ? " @ " : "", stdout);
    }
}

static void print_function(struct listing *listing, const struct function *function)
{
    const char *symbol =
        function->origin == FUNCTION_FROM_SYMBOL ? function->name : function->exported_name;
    AUTO_FREE char *name =
        symbol ? shown_name(listing, symbol) : function_bolt_name(&listing->functions, function);
    bool is_wanted = !listing->options->functions.count;
    vector_each (wanted, &listing->options->functions)
        is_wanted |= strcmp(*wanted, name) == 0;
    AUTO_FREE uint8_t *code = is_wanted ? xcalloc(function->size, 1) : NULL;
    if (!code || !elf_image_read(listing->functions.image, function->start, code, function->size))
        return;
    printf("<%s>:\n", name);
    struct decoder *decoder = listing->flows.decoder;
    struct insn insn;
    for (uint32_t at = 0; at < function->size; at += insn.length) {
        link_addr address = {function->start.v + at};
        if (!decoder->decode(decoder, code + at, function->size - at, address, &insn))
            insn.length = 1;
        AUTO_FREE char *text = decoder->print(decoder, code + at, insn.length, address);
        struct source_place place = listing->source_keys.lines
                                        ? debug_info_place(listing->source_keys.lines, address)
                                        : (struct source_place){0};
        printf("%8" PRIx64 ":\t%-*s%s", address.v, place.scope ? TEXT_WIDTH : 0, text,
               place.scope ? "\t" : "");
        print_place(listing, place);
        putchar('\n');
    }
    putchar('\n');
}

struct error *listing_print(const struct options *options)
{
    AUTO(elf_image_cleanup) struct elf_image *image = NULL;
    TRY(inputs_open_binary(&options->input, &image));
    AUTO(listing_deinit) struct listing listing = {.options = &options->listing};
    TRY(function_table_init(&listing.functions, image, &options->input.debug_directories));
    TRY(flow_cache_init(&listing.flows, &listing.functions));
    listing.source_keys =
        (struct source_keys){&listing.names, &listing.flows, .compiler = COMPILER_LLVM};
    if (options->listing.source_locations)
        TRY(error_prefix(
            debug_info_open(image, &options->input.debug_directories, &listing.source_keys.lines),
            "%s: ", options->input.binary));
    vector_each (function, &listing.functions.functions) {
        if (!function_is_plt(function))
            print_function(&listing, function);
    }
    if (fflush(stdout) != 0)
        return error_errno(errno, "cannot write the listing");
    return listing.source_keys.lines ? error_prefix(debug_info_check(listing.source_keys.lines),
                                                    "%s: ", options->input.binary)
                                     : NULL;
}
