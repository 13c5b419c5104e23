#include "aggregator/formats/next_step.h"

void next_step_deinit(struct next_step *step)
{
    string_list_free(&step->notes);
    free(step->heading);
    free(step->command);
}

void next_step_rebuild(struct next_step *step, const struct binary_result *result, char *command)
{
    step->heading = xasprintf("next, build %s again with its flags and these:", result->name);
    step->command = command;
}

bool next_step_declines_go(struct next_step *step, const struct binary_result *result)
{
    if (result->language != LANGUAGE_GO)
        return false;
    next_step_note(step, "%s is a Go program, whose compiler reads --format pprof", result->name);
    return true;
}
