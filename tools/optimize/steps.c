#include "tools/optimize/steps.h"

#include "tools/optimize/running/progress.h"

struct error *step_judge(struct step *step, struct job *job, struct contest contest)
{
    struct verdict *verdict = &step->verdict;
    verdict_deinit(verdict);
    TRY(verdict_check(verdict, &job->plan, contest));
    if (!verdict->failure)
        TRY(verdict_time(verdict, &job->plan, contest));
    step->outcome = verdict_is_slower(verdict) ? OUTCOME_TOO_SLOW : OUTCOME_GOOD;
    if (verdict->failure)
        step->outcome = OUTCOME_FAILED_CHECK;
    return NULL;
}

void step_report(const struct step *step, struct job *job, const char *heading)
{
    const struct verdict *verdict = &step->verdict;
    json_t *row = json_pack("{ss sb}", "name", step->name, "kept", step->outcome == OUTCOME_GOOD);
    json_object_update_new(row, verdict_as_json(verdict, &job->plan));
    job_report(job, "steps", row);
    if (verdict->failure) {
        progress_warn("%s fails the check, and is dropped: %s", heading, verdict->failure);
        return;
    }
    AUTO_FREE char *check = verdict_describe_check(verdict, &job->plan);
    AUTO_FREE char *gain = verdict_describe_gain(verdict, &job->plan);
    if (!verdict->is_checked) {
        progress_warn("%s is %s", heading, check);
        return;
    }
    progress_say("checked: %s", check);
    if (step->outcome == OUTCOME_GOOD)
        progress_say("%s: %s", heading, gain);
    else
        progress_warn("%s is dropped: %s", heading, gain);
}

void step_deinit(struct step *step)
{
    verdict_deinit(&step->verdict);
}
