#include "aggregator/formats/propeller.h"

#include "aggregator/resolve/layout/block_counts.h"
#include "aggregator/resolve/layout/block_order.h"
#include "aggregator/resolve/layout/function_order.h"
#include "base/text.h"

#define UNIQUE_NAMES "-funique-internal-linkage-names"

struct writer {
    FILE *out;
    const symbol_list *symbols;
    struct block_counts counts;
    struct u64_map uses; // how many functions have each name, by its hash
};

static void writer_deinit(struct writer *writer)
{
    block_counts_deinit(&writer->counts);
    u64_map_clear(&writer->uses);
}

static struct error *writer_init(struct writer *writer, FILE *out, struct linked_profile *linked)
{
    *writer = (struct writer){out, .symbols = &linked->functions.symbols};
    AUTO(block_map_deinit) struct block_map map = {0};
    TRY(block_map_init(&map, &linked->functions));
    block_counts_init(&writer->counts, linked, &map);
    if (!writer->counts.functions.count)
        return error_new("none of the code that ran has a basic-block address map; build all of it "
                         "with clang's -fbasic-block-address-map");
    vector_each (symbol, writer->symbols) {
        if (symbol->type == STT_FUNC)
            u64_map_insert(&writer->uses, hash_text(symbol->name))->count++;
    }
    return NULL;
}

// Neither file has quoting, and both have comments.
static bool can_be_written(const char *name)
{
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at <= ' ')
            return false;
    }
    return *name && *name != '#';
}

// Returns how many it wrote. clang would apply a function's blocks to each of its namesakes, so
// `needs_unique` leaves out the names that several functions have.
static size_t write_names(const struct writer *writer, link_addr entry, const char *before,
                          size_t most, bool needs_unique)
{
    size_t written = 0;
    for (size_t i = vector_upper_bound(writer->symbols, address.v, entry.v - 1);
         i < writer->symbols->count && writer->symbols->items[i].address.v == entry.v &&
         written < most;
         i++) {
        const struct symbol *symbol = &writer->symbols->items[i];
        if (symbol->type != STT_FUNC || !can_be_written(symbol->name) ||
            (needs_unique && u64_map_find(&writer->uses, hash_text(symbol->name))->count > 1))
            continue;
        fprintf(writer->out, "%s%s", written++ ? " " : before, symbol->name);
    }
    return written;
}

static void note_share(struct binary_result *result, double part, double whole, const char *text)
{
    AUTO_FREE char *note = xasprintf("%.0f%% of what ran %s", 100 * part / whole, text);
    if (part > 0.02 * whole)
        string_set_add(&result->notes, note);
}

// One cluster for each function. clang moves the blocks that it does not list to NAME.cold.
static struct error *write_clusters(FILE *out, const struct format_input *input)
{
    AUTO(writer_deinit) struct writer writer;
    TRY(writer_init(&writer, out, &input->resolved->linked));
    fputs("v1\n", out);
    if (!input->resolved->linked.traces.count) {
        string_set_add(&input->result->notes, "plain samples carry no branch directions, so "
                                              "Propeller will only order its functions");
        return NULL;
    }
    double all = writer.counts.unmapped_weight, unnamed = 0;
    vector_each (function, &writer.counts.functions) {
        all += function->weight;
        if (!write_names(&writer, function->entry, "f ", SIZE_MAX, true)) {
            unnamed += function->weight;
            continue;
        }
        AUTO_VECTOR node_list order = block_order_of(&function->graph);
        fputs("\nc", out);
        vector_each (node, &order)
            fprintf(out, " %u", function->block_ids.items[*node]);
        fputc('\n', out);
    }
    note_share(input->result, writer.counts.unmapped_weight, all,
               "was built without -fbasic-block-address-map, and is left out");
    note_share(input->result, unnamed, all,
               "is in functions that share a name, whose blocks are left out; record and build "
               "with " UNIQUE_NAMES);
    return NULL;
}

static struct error *write_order(FILE *out, const struct format_input *input)
{
    AUTO(writer_deinit) struct writer writer;
    TRY(writer_init(&writer, out, &input->resolved->linked));
    AUTO_VECTOR node_list order = function_order_of(&writer.counts.calls);
    vector_each (node, &order) {
        if (write_names(&writer, writer.counts.functions.items[*node].entry, "", 1, false))
            fputc('\n', out);
    }
    return NULL;
}

static const char *find_objection(const struct resolved_binary *resolved)
{
    const struct function_table *table = &resolved->linked.functions;
    if (table->is_bolted)
        return "llvm-bolt has rewritten it, so its basic-block address map is wrong; record the "
               "linker's own output";
    if (!block_map_is_present(table))
        return "Propeller needs it built with clang's -fbasic-block-address-map, and under LTO "
               "linked with -Wl,--lto-basic-block-address-map";
    if (table->symbol_source == SYMBOLS_NONE)
        return "it is stripped, and Propeller goes by names; name an unstripped copy with --binary";
    return NULL;
}

static void advise(struct next_step *step, const char *path, const struct binary_result *result)
{
    // Builds run the compiler in other directories.
    AUTO_FREE char *real_path = realpath(path, NULL);
    const char *clusters = real_path ?: path, *dot = strrchr(clusters, '.');
    AUTO_FREE char *stem = xstrndup(clusters, dot ? (size_t)(dot - clusters) : strlen(clusters));
    AUTO_FREE char *word = text_shell_word(stem);
    const char *order = PROPELLER_ORDER_FORMAT.extension,
               *list = PROPELLER_CLUSTERS_FORMAT.extension;
    next_step_rebuild(
        step, result,
        xasprintf("clang -ffunction-sections -fbasic-block-sections=list=%s%s "
                  "-fuse-ld=lld -Xlinker --symbol-ordering-file=%s%s "
                  "-Xlinker --lto-basic-block-sections=%s%s -Wl,--no-warn-symbol-ordering",
                  word, list, word, order, word, list));
    next_step_note(step,
                   "blocks go by number, so %s must be built from the same source, with "
                   "the same compiler",
                   result->name);
}

const struct format PROPELLER_CLUSTERS_FORMAT = {
    .name = "propeller",
    .extension = ".clusters",
    .needs_build_flags = true,
    .objection = find_objection,
    .write = write_clusters,
    .advise = advise,
};

const struct format PROPELLER_ORDER_FORMAT = {
    .name = "propeller",
    .extension = ".symorder",
    .needs_build_flags = true,
    .preferred = &PROPELLER_CLUSTERS_FORMAT,
    .objection = find_objection,
    .write = write_order,
    .advise = advise,
};
