"""What look-ahead costs, how true its profile is, and what llvm-bolt gains from it."""
import os
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .recording import SOURCE, STEADY, recorder, timed, windows_of
from .report import show, spread
from .workloads import Word, Workload, summary_of

# Conservative instrumentation, the reference for accuracy, is too slow for this one.
NO_REFERENCE = "clang"
RECORDINGS = 3  # each look-ahead profile is a different sample of the run
BRANCHES_A_SECOND = 128000


def show_rate(name: str, title: str, rates: list[float]) -> None:
    show(name, title, spread(rates, ",.0f"), f"{BRANCHES_A_SECOND:,}",
         statistics.median(rates) >= BRANCHES_A_SECOND)


def cpu_gain(workload: Workload, prefix: list[Word]) -> float:
    """A plain and a recorded run share one CPU, so that they meet the same drift in its speed."""
    pinned: list[Word] = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *workload.command()]
    with ThreadPoolExecutor() as pool:
        plain, recorded = pool.map(timed, [pinned, pinned], [[], prefix])
    return 100 * (recorded.cpu / plain.cpu - 1)


def cost(workload: Workload, rounds: int) -> None:
    output = workload.path("cost")
    prefix = recorder(output, STEADY)
    stopped, gained, rates, stated_cost, stated_cpu, whole_cpu = [], [], [], [], [], []
    ends: Counter[str] = Counter()
    for _ in range(rounds):
        plain, recorded = timed(workload.command()), timed(workload.command(), prefix)
        stopped.append(100 * (recorded.wall / recorded.cpu / (plain.wall / plain.cpu) - 1))
        windows = windows_of(output)
        rates.append(windows["branches"] / recorded.cpu)
        stated_cost.append(windows["cost_us"] / recorded.cpu / 1e4)
        stated_cpu.append(windows["recorder_cpu_us"] / recorded.cpu / 1e4)
        whole_cpu.append(100 * recorded.recorder_cpu / recorded.cpu)
        ends.update(windows["ended"])
        gained.append(cpu_gain(workload, prefix))
    name = workload.name
    slowdown = statistics.median(stopped) + max(statistics.median(gained), 0)
    full = 100 * ends["full_depth"] / sum(ends.values())
    show(name, "time stopped, %", spread(stopped, ".2f"))
    show(name, "CPU time gained, %", spread(gained, ".2f"))
    show(name, "slowdown, %", f"{slowdown:.2f}", "2 at most", slowdown <= 2)
    show(name, "stated cost, %", spread(stated_cost, ".2f"))
    show(name, "recorder's CPU time, %: stated", spread(stated_cpu, ".2f"))
    show(name, "recorder's CPU time, %: start to exit", spread(whole_cpu, ".2f"))
    show_rate(name, "branches a second", rates)
    show(name, "windows at full depth, %", f"{full:.1f}", "99", full >= 99)
    show(name, "windows by their end", ", ".join(f"{end} {count}" for end, count in ends.items()))


def accuracy(workload: Workload, rounds: int) -> None:
    if workload.name == NO_REFERENCE:
        show(workload.name, "accuracy", "skipped: there is no reference")
        return
    profiles = [workload.record(f"accuracy{i}", SOURCE) for i in range(rounds)]
    overlap, direction = zip(*workload.overlaps(profiles))
    show(workload.name, "millions of branches",
         spread([windows_of(profile.parent)["branches"] / 1e6 for profile in profiles]))
    show(workload.name, "overlap", spread(overlap), "94", statistics.median(overlap) >= 94)
    show(workload.name, "direction", spread(direction), "98", statistics.median(direction) >= 98)


def record_timed(workload: Workload) -> list[Path]:
    """Each default recording lies between two plain runs, as the machine's speed drifts."""
    counting = workload.command(binary=workload.instrumented(conservative=False))
    directories = [workload.path(f"lookahead{i}") for i in range(RECORDINGS)]
    whole, alone, by_cpu, instrumented = [], [], [], []
    for directory in directories:
        before = timed(workload.command())
        recorded = timed(workload.command(), recorder(directory))
        after = timed(workload.command())
        plain = (before.wall + after.wall) / 2
        whole.append(recorded.whole_wall / plain)
        alone.append(recorded.wall / plain)
        by_cpu.append(recorded.wall / recorded.cpu)
        instrumented.append(timed(counting).wall / after.wall)
    for label, ratios in (("p2b-record", whole), ("the program alone", alone)):
        show(workload.name, f"wall time over plain: {label}", spread(ratios, ".2f"), "1.5 at most",
             statistics.median(ratios) <= 1.5)
    show(workload.name, "wall time over plain: instrumented", spread(instrumented, ".2f"))
    show(workload.name, "the program's wall time over its CPU time", spread(by_cpu, ".2f"))
    return [directory / f"{workload.name}.fdata" for directory in directories]


def speedup(workload: Workload, rounds: int) -> None:
    profiles = {f"look-ahead, run {i + 1}": path for i, path in enumerate(record_timed(workload))}
    profiles["plain samples"] = workload.record("ip", "--source=ip")
    profiles["instrumentation"] = workload.instrumented_profile(conservative=False)
    if workload.name != NO_REFERENCE:
        profiles["conservative instrumentation"] = workload.instrumented_profile(conservative=True)
    binaries = [workload.optimise(f"speedup{i}", path) for i, path in enumerate(profiles.values())]
    results = workload.race(binaries, rounds)
    for label, (_, text) in zip(profiles, results):
        show(workload.name, f"speed-up from {label}", text)
    gains = [gain for gain, _ in results]
    plain, *instrumented = gains[RECORDINGS:]
    best = max(instrumented)
    for number, ours in enumerate(gains[:RECORDINGS], 1):
        show(workload.name, f"run {number}: share of the best instrumented gain",
             f"{100 * ours / best:.1f}%" if best > 0 else "that is no gain",
             "97%, above 0 and plain samples", ours >= 0.97 * best and ours > max(plain, 0))


def depths(workload: Workload, rounds: int) -> None:
    choices = {f"depth {depth}": [f"--depth={depth}"] for depth in (256, 2048, 32768)}
    choices["default depth"] = []
    profiles: dict[str, list[Path]] = {label: [] for label in choices}
    for i in range(rounds):
        for label, options in choices.items():
            profiles[label].append(workload.record(f"{label}.{i}", SOURCE, STEADY, *options))
    for label, paths in profiles.items():
        summaries = [summary_of(path.parent) for path in paths]
        rates = [1000 * s["windows"]["branches"] / s["wall_ms"] for s in summaries]
        if choices[label]:
            show(workload.name, f"{label}: branches a second", spread(rates, ",.0f"))
        else:
            show_rate(workload.name, f"{label}: branches a second", rates)
        show(workload.name, f"{label}: microseconds a stop",
             spread([s["windows"]["stopped_us"] / s["windows"]["taken"] for s in summaries], ".0f"))
        if workload.name != NO_REFERENCE:
            show(workload.name, f"{label}: overlap",
                 spread([overlap for overlap, _ in workload.overlaps(paths)]))
    binaries = [workload.optimise(label, paths[0]) for label, paths in profiles.items()]
    for label, (_, text) in zip(profiles, workload.race(binaries, rounds)):
        show(workload.name, f"{label}: speed-up", text)
