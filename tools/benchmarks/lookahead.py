"""What look-ahead costs, how true its profile is, and what llvm-bolt gains from it."""
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .report import show, spread
from .workloads import RECORD, Word, Workload, run, summary_of

SOURCE = "--source=lookahead"
# Conservative instrumentation, the reference for accuracy, is too slow for this one.
NO_REFERENCE = "clang"
RECORDINGS = 3  # each look-ahead profile is a different sample of the run


def times_of(command: list[Word], recorder: list[Word]) -> tuple[float, float]:
    """Wall and CPU seconds of the program alone."""
    script = 'LC_ALL=C TIMEFORMAT="%3R %3U %3S"; time "$@"'
    log = run(*recorder, "bash", "-c", script, "timed", *command).stderr
    wall, user, system = map(float, log.split()[-3:])
    return wall, user + system


def cpu_gain(workload: Workload, recorder: list[Word]) -> float:
    """A plain and a recorded run share one CPU, so that they meet the same drift in its speed."""
    pinned: list[Word] = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *workload.command()]
    with ThreadPoolExecutor() as pool:
        plain, recorded = pool.map(times_of, [pinned, pinned], [[], recorder])
    return 100 * (recorded[1] / plain[1] - 1)


def cost(workload: Workload, rounds: int) -> None:
    output = workload.path("cost")
    recorder: list[Word] = [RECORD, "-q", SOURCE, "-o", output]
    stopped, gained, rates = [], [], []
    ends: dict[str, int] = {}
    for _ in range(rounds):
        plain_wall, plain_cpu = times_of(workload.command(), [])
        wall, cpu = times_of(workload.command(), recorder)
        stopped.append(100 * (wall / cpu / (plain_wall / plain_cpu) - 1))
        summary = summary_of(output)
        rates.append(summary["windows"]["branches"] / cpu)
        for end, count in summary["windows"]["ended"].items():
            ends[end] = ends.get(end, 0) + count
        gained.append(cpu_gain(workload, recorder))
    name = workload.name
    slowdown = statistics.median(stopped) + max(statistics.median(gained), 0)
    full = 100 * ends["full_depth"] / sum(ends.values())
    show(name, "time stopped, %", spread(stopped, ".2f"))
    show(name, "CPU time gained, %", spread(gained, ".2f"))
    show(name, "slowdown, %", f"{slowdown:.2f}", "2 at most", slowdown <= 2)
    show(name, "branches a second", spread(rates, ",.0f"), "128,000",
         statistics.median(rates) >= 128000)
    show(name, "windows at full depth, %", f"{full:.1f}", "99", full >= 99)
    show(name, "windows by their end", ", ".join(f"{end} {count}" for end, count in ends.items()))


def record_a_million(workload: Workload, label: str, options: list[str]) -> tuple[Path, int]:
    """Sets the overhead from a trial run. Returns the profile and its number of branches."""
    trial = workload.record(label, SOURCE, "--overhead=4", *options)
    overhead = min(4e6 / summary_of(trial.parent)["windows"]["branches"], 100)
    profile = workload.record(label, SOURCE, f"--overhead={overhead:.2f}", *options)
    return profile, summary_of(profile.parent)["windows"]["branches"]


def accuracy(workload: Workload, rounds: int) -> None:
    if workload.name == NO_REFERENCE:
        show(workload.name, "accuracy", "skipped: there is no reference")
        return
    choices: dict[str, list[str]] = {"default depth": [], "--depth 256": ["--depth=256"]}
    for label, options in choices.items():
        profiles, sizes = zip(*(record_a_million(workload, f"accuracy{i}", options)
                                for i in range(rounds)))
        overlap, direction = zip(*workload.overlaps(list(profiles)))
        show(workload.name, f"{label}: millions of branches", spread([n / 1e6 for n in sizes]))
        show(workload.name, f"{label}: overlap", spread(overlap), "92",
             statistics.median(overlap) >= 92)
        show(workload.name, f"{label}: direction", spread(direction), "97.5",
             statistics.median(direction) >= 97.5)


def speedup(workload: Workload, rounds: int) -> None:
    profiles = {f"look-ahead, run {i + 1}": workload.record(f"lookahead{i}", SOURCE)
                for i in range(RECORDINGS)}
    profiles["plain samples"] = workload.record("ip", "--source=ip")
    profiles["instrumentation"] = workload.instrumented_profile(conservative=False)
    if workload.name != NO_REFERENCE:
        profiles["conservative instrumentation"] = workload.instrumented_profile(conservative=True)
    binaries = [workload.optimise(f"speedup{i}", path) for i, path in enumerate(profiles.values())]
    results = workload.race(binaries, rounds)
    for label, (_, text) in zip(profiles, results):
        show(workload.name, f"speed-up from {label}", text)
    gains = [gain for gain, _ in results]
    ours, (plain, *instrumented) = statistics.median(gains[:RECORDINGS]), gains[RECORDINGS:]
    best = max(instrumented)
    show(workload.name, "share of the best instrumented speed-up",
         f"{100 * ours / best:.0f}%" if best > 0 else "that is no speed-up",
         "95%, above 0 and plain samples",
         ours >= 0.95 * best and ours > plain and min(gains[:RECORDINGS]) > 0)


def depths(workload: Workload, rounds: int) -> None:
    choices = {f"depth {depth}": [f"--depth={depth}"] for depth in (256, 2048, 32768)}
    choices["default depth"] = []
    profiles: dict[str, list[Path]] = {label: [] for label in choices}
    for i in range(rounds):
        for label, options in choices.items():
            profiles[label].append(workload.record(f"{label}.{i}", SOURCE, *options))
    for label, paths in profiles.items():
        summaries = [summary_of(path.parent) for path in paths]
        show(workload.name, f"{label}: branches a second",
             spread([1000 * s["windows"]["branches"] / s["wall_ms"] for s in summaries], ",.0f"))
        show(workload.name, f"{label}: microseconds a stop",
             spread([s["windows"]["stopped_us"] / s["windows"]["taken"] for s in summaries], ".0f"))
        if workload.name != NO_REFERENCE:
            show(workload.name, f"{label}: overlap",
                 spread([overlap for overlap, _ in workload.overlaps(paths)]))
    binaries = [workload.optimise(label, paths[0]) for label, paths in profiles.items()]
    for label, (_, text) in zip(profiles, workload.race(binaries, rounds)):
        show(workload.name, f"{label}: speed-up", text)
