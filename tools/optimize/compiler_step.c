#include "tools/optimize/compiler_step.h"

#include "aggregator/formats/json.h"
#include "tools/optimize/compiler_profile.h"
#include "tools/optimize/running/files.h"
#include "tools/optimize/running/progress.h"
#include "tools/optimize/training.h"

static struct error *build_and_check(struct build *build, struct job *job,
                                     enum build_purpose purpose)
{
    TRY(building_run(build, job, purpose));
    TRY(eligibility_check_job(job));
    vector_each (path, &job->named)
        TRY(building_check_rebuilt(build, *path));
    return job->program ? building_check_rebuilt(build, job->program) : NULL;
}

// Binaries that the build does not make are for llvm-bolt alone.
static struct error *keep_only_rebuilt(const struct build *build, struct selection *selection)
{
    AUTO_ERROR struct error *first_error = NULL;
    size_t kept = 0;
    vector_each (chosen, &selection->chosen) {
        struct error *error = building_check_rebuilt(build, chosen->path);
        if (error)
            chosen_deinit(chosen);
        else
            selection->chosen.items[kept++] = *chosen;
        first_error = error_first(first_error, error);
    }
    selection->chosen.count = kept;
    return kept ? NULL : TAKE(first_error);
}

// Also finds out whether look-ahead is the source, which gives contexts without frame pointers.
static struct error *find_toolchain(struct build *build, struct job *job, bool *has_contexts)
{
    AUTO_FREE char *directory = xasprintf("%s/finding", job->scratch);
    AUTO(selection_deinit) struct selection selection = {0};
    TRY(training_run(job, directory, TRAIN_TO_FIND_BINARIES, &selection));
    TRY(keep_only_rebuilt(build, &selection));
    vector_each (chosen, &selection.chosen) {
        AUTO_FREE char *shown = job_shown_path(chosen->path);
        if (!chosen->traits.has_relocations)
            progress_warn("%s has no relocations, so the build ignored LDFLAGS", shown);
    }
    *has_contexts = selection_is_by_lookahead(&selection);
    return compiler_profile_find_toolchain(selection.chosen.items, &build->toolchain);
}

static struct error *build_and_train(struct build *build, struct job *job,
                                     struct selection *selection)
{
    AUTO_FREE char *directory = xasprintf("%s/first-build", job->scratch);
    bool has_contexts;
    // Each compiler has flags for exact profiles that the others refuse.
    enum toolchain guess = build->toolchain = building_guess_toolchain(job);
    TRY(build_and_check(build, job, BUILD_FOR_RECORDING));
    TRY(find_toolchain(build, job, &has_contexts));
    bool has_own_flags = build->toolchain != TOOLCHAIN_RUSTC;
    if (has_own_flags && build->toolchain != guess)
        TRY(build_and_check(build, job, BUILD_FOR_RECORDING));
    has_contexts &= build->toolchain == TOOLCHAIN_CLANG;
    TRY(training_run(job, directory, has_contexts ? TRAIN_WITH_CONTEXTS : TRAIN_PLAINLY,
                     selection));
    TRY(keep_only_rebuilt(build, selection));
    TRY(compiler_profile_write(job, selection, build));
    return has_own_flags ? build_and_check(build, job, BUILD_PLAINLY) : NULL;
}

// A compiler's profile outlives a rebuild, but can be read only with the binaries that it is of.
static struct error *read_profile_and_build(struct build *build, struct job *job,
                                            struct selection *selection)
{
    TRY(eligibility_check_job(job));
    TRY(selection_read(selection, job, job->options->profile));
    TRY(selection_require(selection, job));
    TRY(compiler_profile_find_toolchain(selection->chosen.items, &build->toolchain));
    TRY(compiler_profile_write(job, selection, build));
    TRY(build_and_check(build, job, BUILD_PLAINLY));
    return keep_only_rebuilt(build, selection);
}

static struct error *prepare(struct compiler_step *compiler, struct job *job, struct build *build)
{
    AUTO(selection_deinit) struct selection selection = {0};
    if (job->options->profile)
        TRY(read_profile_and_build(build, job, &selection));
    else
        TRY(build_and_train(build, job, &selection));
    vector_each (chosen, &selection.chosen) {
        AUTO_FREE char *copy =
            xasprintf("%s/first-build-%zu", job->scratch, compiler->first_build.replacements.count);
        TRY(files_copy_to(chosen->path, copy));
        variant_add(&compiler->first_build, chosen->path, copy);
        variant_add_aliases(&compiler->first_build, &chosen->aliases, copy);
    }
    return NULL;
}

// The rebuild changes binaries of which we have no copies too, so the first build's output is
// learned before it, and checked before anything else is.
static struct error *rebuild_and_judge(struct compiler_step *compiler, struct job *job,
                                       struct build *build)
{
    AUTO(variant_deinit) struct variant second_build = {.title = "the build with the profile"};
    TRY(building_run(build, job, BUILD_WITH_PROFILE));
    const char *rebuilt = NULL;
    vector_each (replacement, &compiler->first_build.replacements) {
        // Aliases follow the file that they are of.
        if (!replacement->is_alias) {
            rebuilt = replacement->path;
            TRY(building_check_rebuilt(build, rebuilt));
        }
        variant_add(&second_build, replacement->path, rebuilt);
    }
    struct step *step = &compiler->step;
    vector_each (workload, &job->plan.checked) {
        struct trial_pair pair = {0};
        progress_set("checking %s with %s", second_build.title, (*workload)->title);
        TRY(trial_check(*workload, &second_build, &pair));
        if (pair.failure) {
            step->verdict = (struct verdict){.is_checked = true, .failure = pair.failure};
            step->outcome = OUTCOME_FAILED_CHECK;
            return NULL;
        }
    }
    return step_judge(step, job, (struct contest){&compiler->first_build, &second_build});
}

struct error *compiler_step_run(struct compiler_step *compiler, struct job *job)
{
    compiler->step.name = "compiler";
    compiler->first_build.title = "the first build";
    AUTO(build_deinit) struct build build = {0};
    TRY(building_check_job(job));
    TRY(prepare(compiler, job, &build));
    json_object_set_new(job->report, "compiler",
                        json_pack("{ss so}", "name", toolchain_name(build.toolchain), "profile",
                                  json_text(build.profile)));
    progress_set("learning the output of the first build");
    vector_each (workload, &job->plan.checked)
        TRY(trial_learn(*workload, &compiler->first_build));

    struct error *error = rebuild_and_judge(compiler, job, &build);
    if (error) {
        progress_warn("your tree may hold a build with the profile that has not been checked; "
                      "build again before you use it");
        return error;
    }
    AUTO_FREE char *heading =
        xasprintf("%s's build with the profile", toolchain_name(build.toolchain));
    step_report(&compiler->step, job, heading);
    return compiler->step.outcome == OUTCOME_GOOD ? eligibility_check_job(job)
                                                  : build_and_check(&build, job, BUILD_PLAINLY);
}

void compiler_step_deinit(struct compiler_step *compiler)
{
    step_deinit(&compiler->step);
    variant_deinit(&compiler->first_build);
}
