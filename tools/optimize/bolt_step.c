#include "tools/optimize/bolt_step.h"

#include "aggregator/formats/json.h"
#include "base/text.h"
#include "tools/optimize/destination.h"
#include "tools/optimize/rewriting.h"
#include "tools/optimize/running/progress.h"

#include <errno.h>

void bolt_step_note_relocations(const char *path, struct binary_traits traits)
{
    AUTO_FREE char *shown = job_shown_path(path);
    if (!traits.has_relocations)
        progress_say("note: %s has no relocations, so llvm-bolt can reorder code only within each "
                     "function. Link it with -Wl,--emit-relocs to have its hot functions packed "
                     "together too, which is much of the gain in a large program",
                     shown);
}

static struct error *plan_products(struct job *job, const struct selection *selection,
                                   product_list *products)
{
    vector_each (chosen, &selection->chosen) {
        AUTO_FREE char *destination = destination_of(job->options, chosen->path, !products->count);
        vector_each (other, &selection->chosen)
            TRY(destination_check(destination, other->path));
        vector_each (product, products) {
            if (strcmp(product->destination, destination) == 0)
                return error_new(
                    "%s and %s would both go to %s; leave out -o, or choose one with --binary",
                    product->original, chosen->path, destination);
        }
        json_t *row = json_pack("{so sf sb sn sn sn}", "path", json_text(chosen->path), "share",
                                chosen->result->share, "relocations",
                                chosen->traits.has_relocations, "output", "problem", "stale");
        job_report(job, "binaries", row);
        char *file =
            xasprintf("%s/bolt/%zu/%s", job->scratch, products->count, basename(chosen->path));
        vector_push(products, (struct product){xstrdup(chosen->path), file, TAKE(destination),
                                               chosen->aliases, row, true});
        chosen->aliases = (string_list){0};
        TRY(destination_check(file, chosen->path));
    }
    return NULL;
}

static void drop(struct product *product, const char *problem)
{
    product->is_sound = false;
    json_object_set_new(product->row, "problem", json_text(problem));
}

// If llvm-bolt fails on one binary, the others are still worth having.
static struct error *rewrite_all(struct bolt_step *bolt, const struct job *job,
                                 const struct selection *selection, product_list *products)
{
    bool has_any = false;
    for (size_t i = 0; i < products->count; i++) {
        const struct chosen *chosen = &selection->chosen.items[i];
        struct product *product = &products->items[i];
        bool was_noted = eligibility_is_named(job, chosen->path) ||
                         (job->program && strcmp(job->program, chosen->path) == 0);
        if (!was_noted || job->options->build)
            bolt_step_note_relocations(chosen->path, chosen->traits);
        AUTO_FREE char *log = xasprintf("%s/%s.log", job->logs, chosen->result->name);
        AUTO_ERROR struct error *error =
            rewriting_run(job, chosen, product->file, log, product->row);
        if (!error) {
            has_any = true;
            vector_push(&bolt->logs, TAKE(log));
            continue;
        }
        drop(product, error->message);
        if (error->code == EINTR || (!has_any && i + 1 == products->count))
            return TAKE(error);
        progress_warn("%s", error->message);
        bolt->some_failed_bolt = true;
    }
    return NULL;
}

// Of `only`, or else of all that are sound.
static void list_variants(const product_list *products, const struct product *only,
                          struct variant *original, struct variant *optimised)
{
    variant_deinit(original);
    variant_deinit(optimised);
    original->title = "the original";
    optimised->title = "the optimised build";
    vector_each (product, products) {
        if (only ? product != only : !product->is_sound)
            continue;
        variant_add(original, product->original, product->original);
        variant_add(optimised, product->original, product->file);
        variant_add_aliases(original, &product->aliases, product->original);
        variant_add_aliases(optimised, &product->aliases, product->file);
    }
}

// Checks each binary alone among the originals of the others, and drops those that fail.
static struct error *drop_culprits(struct job *job, product_list *products, size_t *dropped)
{
    struct judging_plan plan = job->plan;
    plan.timed = NULL;
    vector_each (product, products) {
        if (!product->is_sound)
            continue;
        AUTO(variant_deinit) struct variant original = {0}, optimised = {0};
        AUTO(verdict_deinit) struct verdict verdict = {0};
        list_variants(products, product, &original, &optimised);
        TRY(verdict_check(&verdict, &plan, (struct contest){&original, &optimised}));
        if (!verdict.failure)
            continue;
        AUTO_FREE char *shown = job_shown_path(product->original);
        progress_warn("the optimised %s fails the check, and is dropped: %s", shown,
                      verdict.failure);
        drop(product, verdict.failure);
        ++*dropped;
    }
    return NULL;
}

static struct error *judge(struct bolt_step *bolt, struct job *job, product_list *products)
{
    AUTO(variant_deinit) struct variant original = {0};
    const struct contest contest = {&original, &bolt->optimised};
    list_variants(products, NULL, &original, &bolt->optimised);
    TRY(step_judge(&bolt->step, job, contest));
    size_t count = 0, dropped = 0;
    vector_each (product, products)
        count += product->is_sound;
    // Under a limit on the runs, the rest might then go unchecked.
    if (bolt->step.outcome != OUTCOME_FAILED_CHECK || count == 1 ||
        job->options->runs != UINT64_MAX)
        return NULL;
    TRY(drop_culprits(job, products, &dropped));
    if (!dropped || dropped == count)
        return NULL;
    bolt->some_failed_check = true;
    list_variants(products, NULL, &original, &bolt->optimised);
    return step_judge(&bolt->step, job, contest);
}

struct error *bolt_step_run(struct bolt_step *bolt, struct job *job, struct selection *selection)
{
    bolt->step.name = "bolt";
    TRY(plan_products(job, selection, &bolt->products));
    TRY(rewrite_all(bolt, job, selection, &bolt->products));
    TRY(selection_keep_profiled(selection, job));
    selection_deinit(selection);
    TRY(judge(bolt, job, &bolt->products));

    AUTO(string_list_free) string_list names = {0};
    vector_each (product, &bolt->products) {
        if (product->is_sound && bolt->step.outcome == OUTCOME_GOOD)
            vector_push(&names, job_shown_path(product->destination));
        else if (product->is_sound)
            drop(product, bolt->step.verdict.failure ?: "it is slower");
    }
    AUTO_FREE char *heading = text_join(&names, " with ");
    step_report(&bolt->step, job, names.count ? heading : bolt->optimised.title);
    return NULL;
}

struct error *bolt_step_deliver(const struct bolt_step *bolt, bool is_good, bool takes_originals)
{
    TRY(children_check_interruption());
    vector_each (product, &bolt->products) {
        AUTO_FREE char *shown = job_shown_path(product->destination);
        if (is_good && (product->is_sound || takes_originals)) {
            TRY(destination_write(product->destination,
                                  takes_originals ? product->original : product->file));
            json_object_set_new(product->row, "output", json_text(product->destination));
            if (takes_originals)
                progress_say("%s is the compiler's build, as that is the fastest", shown);
        } else if (access(product->destination, F_OK) == 0) {
            progress_warn("%s is still that of an earlier run", shown);
        }
    }
    return NULL;
}

void bolt_step_deinit(struct bolt_step *bolt)
{
    vector_each (product, &bolt->products) {
        free(product->original);
        free(product->file);
        free(product->destination);
        string_list_free(&product->aliases);
    }
    vector_free(&bolt->products);
    step_deinit(&bolt->step);
    variant_deinit(&bolt->optimised);
    string_list_free(&bolt->logs);
}
