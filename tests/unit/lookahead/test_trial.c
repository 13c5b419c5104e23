// The trial of --check --deep, on simulated PMUs. Their samples are cut from windows of the
// workload, at a fixed period.
#include "base/clock.h"
#include "collector/trial/trial.h"
#include "collector/trial/workload.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "tests/support/lookahead/foresight.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    WINDOWS = 4,
    PERIOD = 53, // taken branches
};

static bool reverses; // once the self-test is over

static void sample_window(struct fake_machine *machine, pid_t pid, const struct window *window)
{
    size_t depth = (size_t)machine->pmus[0].depth ?: 1;
    for (size_t first = 0; first + depth <= window->count; first += PERIOD) {
        struct branch stack[64];
        for (size_t i = 0; i < depth; i++) {
            const struct taken_branch *taken = &window->branches[first + i];
            stack[reverses ? i : depth - 1 - i] = (struct branch){taken->from, taken->to, 0};
        }
        fake_machine_sample(machine, 0, pid,
                            &(struct sample_event){pid, stack->to, true, depth, .branches = stack});
    }
}

static void sample_command(struct fake_machine *machine, int cpu)
{
    pid_t pid = machine->samples[cpu].task;
    for (int left = cpu ? 0 : WINDOWS; left; left--) {
        require(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 &&
                waitpid(pid, NULL, 0) == pid);
        sample_window(machine, pid, &foresee(pid, (struct window_limits){.depth = 30000})->window);
        ptrace(PTRACE_DETACH, pid, 0, 0);
        usleep(2000);
    }
}

static struct trial_score score(struct fake_machine machine, enum source_kind kind)
{
    machine.sample_command = sample_command;
    fake_machine_boot(&machine);
    struct source_options options = {kind, .tracker = TRACKER_PERF, .host = &machine.host};
    struct trial_score result = {0};
    assert_ok(trial_run(&options, kind == SOURCE_SPE ? 5 : 1, 20 * NS_PER_MS, &result));
    fake_machine_deinit(&machine);
    print_message("%s, depth %d: overlap %.1f; %.1f%% lost; %.1f%% of %zu branches impossible\n",
                  machine.pmus[0].name, machine.pmus[0].depth, 100 * result.overlap,
                  100 * result.lost, 100 * result.impossible, (size_t)result.branches);
    return result;
}

TEST(sound_hardware_scores_well)
{
    const struct fake_machine machines[] = {
        {.cpuinfo = INTEL(85), {{"cpu", 4, DRIVER_INTEL, 32, NULL}}},
        {.cpuinfo = AMD("brs"), {{"cpu", 4, DRIVER_BRS, 16, NULL}}},
        {.cpuinfo = AMD("amd_lbr_v2"), {{"cpu", 4, DRIVER_LBR_V2, 16, NULL}}},
        {.cpuinfo = ARM, {{"armv8_pmuv3_0", 8, DRIVER_ARM, 32, "0-1"}}},
        {.cpuinfo = ARM, {{"arm_spe_0", 11, DRIVER_SPE, 0, "0-1"}}},
    };
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        struct trial_score result =
            score(machines[i], machines[i].pmus[0].depth ? SOURCE_HARDWARE : SOURCE_SPE);
        assert_true(result.overlap > 0.9 && result.branches > 5000);
        assert_true(result.impossible == 0 && result.lost == 0);
    }
}

TEST(hardware_that_goes_wrong_later_does_not)
{
    reverses = true;
    struct fake_machine machine = {.cpuinfo = INTEL(85), {{"cpu", 4, DRIVER_INTEL, 32, NULL}}};
    assert_true(score(machine, SOURCE_HARDWARE).impossible > 0.5);
}

int main(void)
{
    workload_run_if_asked();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_hardware_scores_well),
        cmocka_unit_test(hardware_that_goes_wrong_later_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
