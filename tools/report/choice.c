#include "tools/report/choice.h"

#include "tools/report/names.h"

static enum name_match match_of(const struct binary_view *binary, const char *symbol,
                                const char *name)
{
    AUTO_FREE char *bare = names_bare(binary, symbol);
    if (strcmp(symbol, name) == 0 || strcmp(bare, name) == 0)
        return MATCH_WHOLE;
    json_auto_t *json = names_shown(binary, symbol);
    const char *shown = json_string_value(json), *found = strstr(shown, name);
    if (!found)
        return MATCH_NONE;
    const char *rest = found + strlen(name);
    bool has_only_parameters = *rest == '(' && !strstr(rest, " [clone ") && !strchr(rest, '@');
    return found == shown && (!*rest || has_only_parameters) ? MATCH_WHOLE : MATCH_PART;
}

void choice_mark(struct binary_view *binary, const char *name)
{
    vector_each (function, &binary->functions) {
        if (!(*function)->is_placeholder && (*function)->match == MATCH_NONE)
            (*function)->match = match_of(binary, (*function)->symbol, name);
    }
}

void choice_mark_with_symbols(struct study *study, const char *name)
{
    // A function goes by one of its symbols, and glibc's malloc is only an alias.
    vector_each (symbol, &study->table->symbols) {
        const struct function *function = strcmp(symbol->name, name) == 0
                                              ? function_table_find(study->table, symbol->address)
                                              : NULL;
        if (function && function->start.v == symbol->address.v)
            study_function(study, function)->match = MATCH_WHOLE;
    }
    vector_each (function, &study->table->functions) {
        if (study_find(study, function))
            continue;
        AUTO_FREE char *symbol = function_bolt_name(study->table, function);
        if (match_of(study->view, symbol, name) == MATCH_WHOLE)
            study_function(study, function);
    }
    choice_mark(study->view, name);
}

static double share_of_profile(const struct profiled_function *function)
{
    return function_share(function) *
           json_number_value(json_object_get(function->binary->row, "share"));
}

static int best_first(const void *left, const void *right)
{
    const struct profiled_function *a = *(const struct profiled_function *const *)left;
    const struct profiled_function *b = *(const struct profiled_function *const *)right;
    if (a->match != b->match)
        return COMPARE(b->match, a->match);
    if (a->binary == b->binary)
        return COMPARE(a->rank, b->rank);
    return COMPARE(share_of_profile(b), share_of_profile(a))
               ?: COMPARE(a->binary->index, b->binary->index);
}

void choice_make(const binary_view_list *binaries, size_t top, function_list *shown,
                 function_list *others)
{
    AUTO_VECTOR function_list matches = {0};
    vector_each (binary, binaries) {
        vector_each (function, &(*binary)->functions) {
            if ((*function)->match != MATCH_NONE)
                vector_push(&matches, *function);
        }
    }
    vector_sort(&matches, best_first);
    vector_each (each, &matches) {
        const struct profiled_function *function = *each, *best = matches.items[0];
        bool is_shown =
            function == best || (function->match == MATCH_WHOLE &&
                                 function_has_counts(function) >= function_has_counts(best));
        function_list *list = is_shown ? shown : others;
        if (list->count < top && (is_shown || function_has_counts(function)))
            vector_push(list, function);
    }
}
