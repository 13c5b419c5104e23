#include "tools/report/listing.h"

#include "aggregator/formats/json.h"
#include "elf/demangle.h"
#include "tools/report/lines.h"
#include "tools/report/names.h"

#include <ctype.h>

enum {
    TARGETS_LISTED = 8,
};

struct listing {
    const struct study *study;
    struct sources *sources;
    const struct profiled_function *function;
    bool has_counts;
    double weight;
    struct line_totals lines;
    json_t *lines_json;
};

static void listing_deinit(struct listing *listing)
{
    line_totals_deinit(&listing->lines);
    json_decref(listing->lines_json);
}

static bool is_indirect(enum insn_kind kind)
{
    return kind == INSN_INDIRECT_CALL || kind == INSN_INDIRECT_JUMP;
}

// Zydis pads addresses to 16 digits and writes them in upper case, unlike the rest of the report.
static void shorten_numbers(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        bool starts_number = in[0] == 'x' && in > text && in[-1] == '0';
        *out++ = (char)tolower((unsigned char)*in++);
        while (starts_number && in[0] == '0' && isxdigit((unsigned char)in[1]))
            in++;
    }
    *out = '\0';
}

// Zydis leaves out the star of most indirect branches, without which they read as direct ones.
static json_t *with_star(const char *text)
{
    const char *space = strrchr(text, ' ');
    if (!space || strchr(text, '*'))
        return json_text(text);
    AUTO_FREE char *starred = xasprintf("%.*s *%s", (int)(space - text), text, space + 1);
    return json_text(starred);
}

static json_t *name_of_function(const struct study *study, const struct function *part)
{
    AUTO_FREE char *symbol = function_bolt_name(study->table, study_parent(study, part));
    return names_shown(study->view, symbol);
}

// NULL if the address has no name.
static json_t *name_of_operand(const struct study *study, link_addr address)
{
    const struct got_slot *slot = got_slot_at(&study->slots, address);
    if (slot) {
        AUTO_FREE char *name = xasprintf("%s@GOT", slot->name);
        return names_shown(study->view, name);
    }
    const struct symbol *symbol = vector_floor(&study->table->symbols, address.v, address.v);
    if (!symbol || address.v - symbol->address.v >= symbol->size)
        return NULL;
    return names_shown(study->view, symbol->name);
}

// Gives `row` the address as "target" if that is in this function, or else a name as "refers_to".
static void describe_target(const struct listing *listing, json_t *row, link_addr address,
                            bool is_call)
{
    const struct function *part = function_table_find(listing->study->table, address);
    if (part && !is_call && study_find(listing->study, part) == listing->function)
        json_object_set_new(row, "target", json_address(address.v));
    else if (part)
        json_object_set_new(row, "refers_to", name_of_function(listing->study, part));
}

struct target {
    link_addr address; // 0 outside the binary
    uint64_t count;
};

struct outcomes {
    VECTOR(struct target) targets; // first, for AUTO_VECTOR
    uint64_t taken, not_taken, mispredicts;
};

static int most_frequent_first(const void *left, const void *right)
{
    const struct target *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->address.v, b->address.v);
}

static struct outcomes outcomes_of(const struct study *study,
                                   const struct counted_instruction *insn)
{
    struct outcomes outcomes = {.not_taken = insn->passes};
    for (size_t i = vector_upper_bound(&study->branches, from.address.v, insn->address.v);
         i-- > 0 && study->branches.items[i].from.address.v == insn->address.v;) {
        const struct linked_trace *branch = &study->branches.items[i];
        outcomes.mispredicts += branch->mispredicts;
        if (!study_is_taken(study, branch)) {
            outcomes.not_taken += branch->count;
            continue;
        }
        outcomes.taken += branch->count;
        size_t known = outcomes.targets.count;
        if (!known || outcomes.targets.items[known - 1].address.v != branch->to.address.v)
            vector_push(&outcomes.targets, (struct target){branch->to.address, 0});
        outcomes.targets.items[outcomes.targets.count - 1].count += branch->count;
    }
    vector_sort(&outcomes.targets, most_frequent_first);
    return outcomes;
}

static json_t *target_rows(const struct listing *listing, const struct outcomes *outcomes,
                           bool is_call)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < outcomes->targets.count && i < TARGETS_LISTED; i++) {
        const struct target *target = &outcomes->targets.items[i];
        json_t *row = json_pack("{so sf}", "count", json_count(target->count), "share",
                                (double)target->count / (double)outcomes->taken);
        if (target->address.v)
            describe_target(listing, row, target->address, is_call);
        else
            json_object_set_new(row, "refers_to", json_string("[another binary]"));
        json_array_append_new(rows, row);
    }
    return rows;
}

static void describe_outcomes(const struct listing *listing, json_t *row,
                              const struct counted_instruction *counted, enum insn_kind kind)
{
    AUTO_VECTOR struct outcomes outcomes = outcomes_of(listing->study, counted);
    bool is_conditional = kind == INSN_CONDITIONAL_JUMP;
    if (!outcomes.taken && !(is_conditional && outcomes.not_taken))
        return;
    json_object_set_new(row, "taken", json_count(outcomes.taken));
    json_object_set_new(row, "mispredicts",
                        listing->study->view->has_mispredicts ? json_count(outcomes.mispredicts)
                                                              : json_null());
    if (is_conditional) {
        double runs = (double)outcomes.taken + (double)outcomes.not_taken;
        bool is_known = listing->has_counts || listing->study->has_not_taken;
        json_object_set_new(row, "not_taken",
                            is_known ? json_count(outcomes.not_taken) : json_null());
        json_object_set_new(row, "probability",
                            is_known ? json_real((double)outcomes.taken / runs) : json_null());
    }
    if (is_indirect(kind) && !json_object_get(row, "refers_to"))
        json_object_set_new(row, "targets", target_rows(listing, &outcomes, insn_is_call(kind)));
}

static void describe_source(const struct listing *listing, json_t *row, link_addr address)
{
    struct source_line line = sources_find(listing->sources, address);
    if (!line.file)
        return;
    json_object_set_new(row, "line", json_count(lines_row_of(&listing->lines, line)));
    const struct scope *scope = debug_info_place(listing->sources->info, address).scope;
    if (scope && scope->caller && *scope->name) {
        AUTO_FREE char *name = demangle(scope->name);
        json_object_set_new(row, "inlined", json_text(name));
    }
}

static json_t *instruction_row(const struct listing *listing,
                               const struct counted_instruction *counted, const uint8_t *code)
{
    struct decoder *decoder = listing->study->linked->flows.decoder;
    AUTO_FREE char *text = decoder->print(decoder, code, counted->length, counted->address);
    shorten_numbers(text);
    json_t *row =
        json_pack("{so so}", "address", json_address(counted->address.v), "text", json_text(text));
    if (listing->study->linked->samples.count && counted->count)
        json_object_set_new(row, "samples", json_count(counted->count));
    struct insn insn;
    if (!decoder->decode(decoder, code, counted->length, counted->address, &insn))
        return row;
    if (listing->study->table->image->machine == EM_X86_64 && is_indirect(insn.kind))
        json_object_set_new(row, "text", with_star(text));
    json_t *operand = insn.operand.v ? name_of_operand(listing->study, insn.operand) : NULL;
    if (operand)
        json_object_set_new(row, "refers_to", operand);
    if (insn_has_target(insn.kind))
        describe_target(listing, row, insn.target, insn_is_call(insn.kind));
    if (insn_can_branch(insn.kind))
        describe_outcomes(listing, row, counted, insn.kind);
    describe_source(listing, row, counted->address);
    return row;
}

// `code` starts at the first instruction, and `end` is one past the last.
static json_t *block_row(const struct listing *listing, const struct counted_instruction *first,
                         const struct counted_instruction *end, const uint8_t *code)
{
    json_t *rows = json_array();
    uint64_t count = 0;
    double weight = 0;
    for (const struct counted_instruction *insn = first; insn < end; insn++) {
        json_array_append_new(
            rows, instruction_row(listing, insn, code + (insn->address.v - first->address.v)));
        weight += insn->weight;
        // A stack may start or end within a block, so its instructions differ a little.
        if (!listing->study->view->has_runs)
            count += insn->count;
        else if (insn->count > count)
            count = insn->count;
    }
    return json_pack("{so so so so so}", "address", json_address(first->address.v), "bytes",
                     json_count(end[-1].address.v + end[-1].length - first->address.v), "count",
                     listing->has_counts ? json_count(count) : json_null(), "share",
                     listing->weight > 0 ? json_real(weight / listing->weight) : json_null(),
                     "instructions", rows);
}

static void add_blocks(const struct listing *listing, const struct function *part, json_t *blocks)
{
    AUTO_FREE uint8_t *code = xcalloc(part->size, 1);
    if (!elf_image_read(listing->study->table->image, part->start, code, part->size))
        return;
    AUTO_VECTOR instruction_list list = study_instructions(listing->study, part);
    for (size_t first = 0, end; first < list.count; first = end) {
        end = first + 1;
        while (end < list.count && !list.items[end].starts_block)
            end++;
        json_t *block = block_row(listing, &list.items[first], &list.items[end],
                                  code + (list.items[first].address.v - part->start.v));
        if (part->start.v != listing->function->address.v)
            json_object_set_new(block, "cold_part", json_true());
        json_array_append_new(blocks, block);
    }
}

static void add_up(struct listing *listing, const struct function *part)
{
    AUTO_VECTOR instruction_list list = study_instructions(listing->study, part);
    vector_each (insn, &list) {
        listing->weight += insn->weight;
        struct source_line line = sources_find(listing->sources, insn->address);
        if (line.file)
            line_totals_add(&listing->lines, line, listing->function, insn);
    }
}

json_t *listing_build(const struct study *study, struct sources *sources,
                      const struct profiled_function *function)
{
    const struct function *parent = function_table_find(study->table, function->address);
    if (function->is_placeholder || !parent || study->table->image->names_only)
        return NULL;
    // The runs in a function that cannot be decoded are dropped, which does not make them zero.
    bool has_runs =
        study->view->has_runs && flow_cache_get(&study->linked->flows, parent)->complete;
    AUTO(listing_deinit)
    struct listing listing = {study, sources, function,
                              .has_counts = has_runs || study->linked->samples.count};
    AUTO_VECTOR part_list parts = study_parts(study, parent);
    vector_each (part, &parts)
        add_up(&listing, *part);
    listing.lines_json = lines_in_order(&listing.lines, sources, listing.has_counts);
    json_t *blocks = json_array();
    vector_each (part, &parts)
        add_blocks(&listing, *part, blocks);
    return json_pack("{so sO}", "blocks", blocks, "lines", listing.lines_json);
}
