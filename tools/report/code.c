#include "tools/report/code.h"

#include "aggregator/formats/json.h"
#include "tools/report/lines.h"
#include "tools/report/listing.h"
#include "tools/report/notes.h"
#include "tools/report/page_data.h"

static void add_matching(const struct study *study, struct sources *sources, size_t top)
{
    size_t whole = 0, partial = 0;
    vector_each (each, &study->view->functions) {
        struct profiled_function *function = *each;
        if ((function->match == MATCH_WHOLE && whole++ < top) ||
            (function->match == MATCH_PART && !partial++)) {
            function->listing = listing_build(study, sources, function);
            notes_explain_absence(function);
        }
    }
}

static void add_packed(const struct study *study, struct sources *sources, size_t top)
{
    size_t missed = 0;
    vector_each (each, &study->view->functions) {
        struct profiled_function *function = *each;
        // One whose counts were missed is hotter than its rank says.
        if (function->rank >= top && !(function->missed_share > 0 && missed++ < top))
            continue;
        json_auto_t *listing = listing_build(study, sources, function);
        function->listing = listing ? page_data_pack(listing) : NULL;
    }
}

static bool has_match(const struct binary_view *binary)
{
    vector_each (function, &binary->functions) {
        if ((*function)->match != MATCH_NONE)
            return true;
    }
    return false;
}

// A new string, or NULL if all that was asked of the DWARF could be read.
static char *problem_with(struct sources *sources, const struct binary_view *binary)
{
    if (!sources->info && binary->is_bolted)
        return xstrdup("it has no line tables; llvm-bolt keeps those of a -g build only with "
                       "-update-debug-sections");
    if (!sources->info)
        return xstrdup(sources->problem);
    AUTO_ERROR struct error *error = debug_info_check(sources->info);
    return error ? TAKE(error->message) : NULL;
}

void code_add(struct study *study, const struct view_options *options, bool matters)
{
    const struct binary_view *binary = study->view;
    if (!matters && !has_match(binary))
        return;
    AUTO(sources_deinit) struct sources sources;
    sources_init(&sources, study->table->image, &options->input.debug_directories,
                 !options->without_source_text);
    add_matching(study, &sources, options->top);
    if (options->for_page)
        add_packed(study, &sources, options->top);
    if (sources.info)
        lines_add_hottest(study, &sources, options->top);
    AUTO_FREE char *problem = problem_with(&sources, binary);
    json_object_set_new(binary->row, "lines_problem", json_text(problem));
}
