#include "tools/report/calls.h"

#include "aggregator/resolve/translation.h"

#define OTHER_BINARY "[another binary]"
#define THROUGH_POINTER "[another binary, through a pointer]"
#define NO_FUNCTION "[code in no function]"

// The two binaries count a call apart, and a stack may end between them.
#define SHARE_LEFT_BY_SAMPLING 0.1

struct call_finder {
    struct study *study;
    struct u64_map placeholders; // by the hash of their symbol
};

static void call_finder_deinit(struct call_finder *finder)
{
    u64_map_clear(&finder->placeholders);
}

static struct profiled_function *function_named(struct binary_view *binary, struct u64_map *known,
                                                const char *symbol, bool is_placeholder)
{
    struct u64_slot *slot = u64_map_insert(known, hash_text(symbol));
    if (!slot->pointer) {
        struct profiled_function *function = binary_view_add_function(binary, symbol);
        function->is_placeholder = is_placeholder;
        slot->pointer = function;
    }
    return slot->pointer;
}

static struct profiled_function *placeholder(struct call_finder *finder, const char *symbol)
{
    return function_named(finder->study->view, &finder->placeholders, symbol, true);
}

// Repeats are added up by calls_link().
static void add_call(struct profiled_function *caller, struct profiled_function *callee,
                     uint64_t count)
{
    vector_push(&caller->callees, (struct call){callee, count});
    vector_push(&callee->callers, (struct call){caller, count});
}

// The PLT stub or GOT slot that the call or jump at `site` goes through, or NULL.
static struct profiled_function *import_at(struct call_finder *finder, struct site site)
{
    struct study *study = finder->study;
    if (site.function->origin == FUNCTION_PLT_STUB)
        return study_function(study, site.function);
    uint8_t code[LONGEST_INSTRUCTION];
    size_t left = site.function->size - site_offset(site);
    size_t size = left < sizeof code ? left : sizeof code;
    struct decoder *decoder = study->linked->flows.decoder;
    struct insn insn;
    if (!elf_image_read(study->table->image, site.address, code, size) ||
        !decoder->decode(decoder, code, size, site.address, &insn))
        return NULL;
    if (insn_has_target(insn.kind)) {
        const struct function *callee = function_table_find(study->table, insn.target);
        return callee && callee->origin == FUNCTION_PLT_STUB ? study_function(study, callee) : NULL;
    }
    const struct got_slot *slot = got_slot_at(&study->slots, insn.operand);
    if (!slot)
        return NULL;
    AUTO_FREE char *symbol = xasprintf("%s@GOT", slot->name);
    struct profiled_function *import = placeholder(finder, symbol);
    import->import = import->import ?: xstrdup(slot->name);
    return import;
}

static uint64_t far_end_key(const char *symbol, uint64_t offset, bool is_source)
{
    return hash_u64(hash_text(symbol) + 2 * offset + is_source);
}

static void name_far_end(struct study *study, struct site near_end, bool is_source,
                         const char *name)
{
    struct site site = translation_of_site(study->table, near_end, is_source);
    uint64_t key =
        far_end_key(study_function(study, near_end.function)->symbol, site_offset(site), is_source);
    u64_map_insert(&study->view->far_ends, key)->pointer = (void *)name;
}

const char *calls_far_end(const struct binary_view *binary, struct symbolized_site near_end,
                          bool is_source)
{
    return u64_map_pointer(&binary->far_ends,
                           far_end_key(near_end.name, near_end.offset, is_source));
}

static bool is_entry(const struct study *study, struct site site)
{
    return !site_offset(site) && study_parent(study, site.function) == site.function;
}

static void add_arrival(struct call_finder *finder, const struct linked_trace *branch)
{
    struct study *study = finder->study;
    const char *source = branch->from.address.v ? NO_FUNCTION : OTHER_BINARY;
    if (is_entry(study, branch->to)) {
        struct profiled_function *callee = study_function(study, branch->to.function);
        callee->entries += branch->count;
        if (branch->from.address.v)
            add_call(placeholder(finder, source), callee, branch->count);
        else
            callee->entries_from_outside += branch->count;
    } else if (site_offset(branch->to) && study_kind_at(study, branch->to) != INSN_NONE) {
        // What arrives right after a call is that call's return.
        const struct function *part = branch->to.function;
        uint32_t before =
            flow_previous(flow_cache_get(&study->linked->flows, part), site_offset(branch->to));
        struct site call = {{part->start.v + before}, part};
        const struct profiled_function *import =
            insn_is_call(study_kind_at(study, call)) ? import_at(finder, call) : NULL;
        source = import ? import->import : source;
    }
    name_far_end(study, branch->to, false, source);
}

static void add_departure(struct call_finder *finder, const struct linked_trace *branch)
{
    struct study *study = finder->study;
    enum insn_kind kind = study_kind_at(study, branch->from);
    if (kind == INSN_NONE || kind == INSN_RETURN)
        return;
    struct profiled_function *caller = study_function(study, branch->from.function);
    struct profiled_function *callee =
        branch->to.address.v ? placeholder(finder, NO_FUNCTION) : import_at(finder, branch->from);
    callee = callee ?: placeholder(finder, THROUGH_POINTER);
    name_far_end(study, branch->from, true, callee->import ?: callee->symbol);
    if (callee != caller)
        add_call(caller, callee, branch->count);
}

static void add_within(struct study *study, const struct linked_trace *branch)
{
    struct profiled_function *caller = study_function(study, branch->from.function);
    struct profiled_function *callee = study_function(study, branch->to.function);
    enum insn_kind kind = study_kind_at(study, branch->from);
    bool enters = is_entry(study, branch->to);
    if (caller == callee && !insn_is_call(kind))
        return;
    // Anything else that lands in the middle is a return from code that cannot be decoded, or an
    // exception.
    if (!enters && !insn_has_target(kind))
        return;
    callee->entries += enters ? branch->count : 0;
    if (caller->import && !function_is_plt(branch->to.function)) {
        caller->target = callee;
        caller->library = study->view;
        callee->entries_from_outside += branch->count;
    } else {
        add_call(caller, callee, branch->count);
    }
}

static void note_definitions(struct study *study)
{
    AUTO_VECTOR symbol_list definitions = {0};
    got_read_definitions(study->table->elf, &definitions);
    vector_each (symbol, &definitions) {
        // An ifunc's symbol is its resolver, which is not what gets called.
        const struct function *function =
            symbol->type == STT_FUNC ? function_table_find(study->table, symbol->address) : NULL;
        struct u64_slot *slot = u64_map_insert(&study->view->definitions, hash_text(symbol->name));
        if (function && !slot->pointer)
            slot->pointer = study_find(study, function);
    }
}

void calls_find(struct study *study)
{
    AUTO(call_finder_deinit) struct call_finder finder = {.study = study};
    vector_each (branch, &study->linked->traces) {
        if (!branch->has_branch || branch->is_return)
            continue;
        if (branch->from.function && branch->to.function)
            add_within(study, branch);
        else if (branch->from.function)
            add_departure(&finder, branch);
        else if (branch->to.function)
            add_arrival(&finder, branch);
    }
    note_definitions(study);
}

void calls_find_by_name(struct binary_view *binary)
{
    AUTO(u64_map_clear) struct u64_map known = {0};
    vector_each (count, &binary->counts.counts) {
        if (count->from.kind >= SITE_UNKNOWN_DATA)
            continue;
        struct profiled_function *caller =
            function_named(binary, &known, count->from.name, count->from.kind != SITE_CODE);
        caller->weight += caller->is_placeholder ? 0 : (double)count->count;
        if (!count->to.name || count->to.offset || count->to.name == count->from.name)
            continue;
        struct profiled_function *callee =
            function_named(binary, &known, count->to.name, count->to.kind != SITE_CODE);
        callee->entries += count->count;
        add_call(caller, callee, count->count);
    }
}

// Where several binaries define the symbol, only one whose function was seen to run will do.
static void resolve(struct profiled_function *import, const binary_view_list *binaries)
{
    uint64_t key = hash_text(import->import);
    const struct binary_view *definer = NULL;
    struct profiled_function *entered = NULL;
    size_t definers = 0, entered_count = 0;
    vector_each (binary, binaries) {
        const struct u64_slot *slot = u64_map_find(&(*binary)->definitions, key);
        if (!slot || *binary == import->binary)
            continue;
        definer = *binary;
        definers++;
        struct profiled_function *function = slot->pointer;
        if (function && function->entries_from_outside) {
            entered = function;
            entered_count++;
        }
    }
    if (entered_count == 1) {
        import->target = entered;
        import->library = entered->binary;
    } else if (definers == 1) {
        import->library = definer;
    }
}

static void add_unexplained_callers(struct binary_view *binary)
{
    AUTO(u64_map_clear) struct u64_map known = {0};
    // By index, as the placeholder joins the list.
    for (size_t i = 0; i < binary->functions.count; i++) {
        struct profiled_function *function = binary->functions.items[i];
        uint64_t explained = 0;
        vector_each (call, &function->callers)
            explained += call->count;
        if (explained >= function->entries)
            continue;
        uint64_t rest = function->entries - explained;
        if ((double)rest > SHARE_LEFT_BY_SAMPLING * (double)function->entries_from_outside)
            add_call(function_named(binary, &known, OTHER_BINARY, true), function, rest);
    }
}

static int by_function(const void *left, const void *right)
{
    const struct profiled_function *a = ((const struct call *)left)->function;
    const struct profiled_function *b = ((const struct call *)right)->function;
    return COMPARE(a->binary->index, b->binary->index) ?: COMPARE(a->rank, b->rank);
}

static int by_count(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: by_function(a, b);
}

static void tidy(call_list *calls)
{
    vector_sort(calls, by_function);
    size_t kept = 0;
    vector_each (call, calls) {
        struct call *last = kept ? &calls->items[kept - 1] : NULL;
        if (last && last->function == call->function)
            last->count = count_add(last->count, call->count, 1);
        else
            calls->items[kept++] = *call;
    }
    calls->count = kept;
    vector_sort(calls, by_count);
}

static void link_import(struct profiled_function *import, const binary_view_list *binaries)
{
    if (!import->target)
        resolve(import, binaries);
    if (!import->target)
        return;
    vector_each (call, &import->callers)
        vector_push(&import->target->callers, *call);
}

void calls_link(const binary_view_list *binaries)
{
    vector_each (binary, binaries) {
        vector_each (function, &(*binary)->functions) {
            if ((*function)->import)
                link_import(*function, binaries);
        }
    }
    vector_each (binary, binaries) {
        add_unexplained_callers(*binary);
        binary_view_rank(*binary);
    }
    vector_each (binary, binaries) {
        vector_each (function, &(*binary)->functions) {
            tidy(&(*function)->callers);
            tidy(&(*function)->callees);
        }
    }
}
