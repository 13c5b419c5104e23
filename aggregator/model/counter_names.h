// The names of the counters that more than one file uses. They are fields of summary.json.
#pragma once

#define COUNTER_SAMPLES_SEEN "samples.seen"
#define COUNTER_SAMPLES_USED "samples.used"
#define COUNTER_BRANCHES_SEEN "branches.seen"
#define COUNTER_BRANCHES_USED "branches.used"
#define COUNTER_FROZEN_STACKS "samples.frozen"
#define COUNTER_RUNS "runs"
#define COUNTER_WALL_TIME "wall_ms"
#define COUNTER_BRANCH_HARDWARE "branch_hardware." // and a CPU's identity

#define COUNTER_WINDOWS_ENDED "windows.ended." // and a reason
#define COUNTER_SKIPPED_NOT_RUNNING "windows.skipped.not_running"
#define COUNTER_SKIPPED_TRACED "windows.skipped.traced_by_another"
#define COUNTER_SKIPPED_NOT_PERMITTED "windows.skipped.not_permitted"
#define COUNTER_SKIPPED_32_BIT "windows.skipped.32_bit"
#define COUNTER_SKIPPED_LEAK_CHECKER "windows.skipped.leak_checker"
#define COUNTER_SKIPPED_FILTERED_PARENT "windows.skipped.filtered_parent"
#define COUNTER_SKIPPED_SANDBOX_FAILED "windows.skipped.sandbox_failed"
#define COUNTER_CALLS_CUT_SHORT "windows.calls_cut_short"
#define COUNTER_WINDOW_COST "windows.cost_us"
#define COUNTER_RUNNING_TIME "windows.running_us"
#define COUNTER_REFUSED_TIME "windows.refused_us"
#define COUNTER_RECORDER_CPU "windows.recorder_cpu_us"
#define COUNTER_WINDOWS "windows.taken"
#define COUNTER_FULL_WINDOWS "windows.ended.full_depth"
#define COUNTER_WORKERS "windows.workers"
