"""How true look-ahead's profile of a server is, and what llvm-bolt gains from it."""
import json
import statistics
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .daemons import Server
from .report import interval, show, spread
from .server_race import Heat, gain, race
from .workloads import ROOT, SHARED, Word, compiled, overlaps, run, summary_of

# The ways of stopping a thread, by the system calls that the recorder is denied.
PERF_EVENT_OPEN = "298"
WAYS = {"default": "", "no-perf": PERF_EVENT_OPEN}
RECORDINGS = 3  # each look-ahead profile is a different sample of the load
HEATS_A_ROUND = 12
ORIGINAL = "original"


@dataclass(frozen=True)
class Plan:
    build: Path
    ways: Sequence[str]
    seconds: float
    overhead: float
    quick: bool
    rounds: int


def denying(way: str) -> list[Word]:
    return [compiled(ROOT / "tests/programs/deny.c"), WAYS[way]] if WAYS[way] else []


def record(server: Server, plan: Plan, way: str, number: int) -> Path:
    """Attaches to a new server for as long as the load lasts, and returns the .fdata file."""
    directory = server.path(f"{way}{number}")
    profile = directory / f"{server.name}.fdata"
    profile.unlink(missing_ok=True)
    with ThreadPoolExecutor() as pool, server.started(server.binary) as running:
        recorder = pool.submit(
            run, *denying(way), plan.build / "p2b-record", "--source=lookahead", "-o", directory,
            f"--overhead={plan.overhead}", f"--duration={plan.seconds}", f"--pid={running.pid}")
        server.load([running], plan.seconds)
        log = recorder.result().stderr
    server.path(f"{way}{number}.log").write_text(log)
    if not profile.exists():
        sys.exit(f"bench: p2b-record wrote no {profile}:\n{log}")
    return profile


def entries(server: Server, profile: Path) -> list[int]:
    """Of the functions that run once a request, as llvm-bolt counts them: branches to offset 0."""
    counts: Counter[str] = Counter()
    for fields in map(str.split, profile.read_text().splitlines()):
        if len(fields) == 8 and fields[5] == "0":
            counts[fields[4].partition("/")[0]] += int(fields[7])
    return [counts[function] for function in server.kind.once_a_request]


def evenness(counts: Sequence[int]) -> float:
    return 100 * min(counts) / max(*counts, 1)


def show_entries(server: Server, label: str, profiles: Sequence[Path], least: int) -> None:
    rows = [entries(server, profile) for profile in profiles]
    for row in rows:
        show(server.name, f"{label}: entries", " ".join(f"{count:,}" for count in row))
    shares = [evenness(row) for row in rows]
    show(server.name, f"{label}: fewest entries, % of most", spread(shares), str(least),
         min(shares) >= least)


def called_enough(server: Server, plan: Plan, profile: Path) -> bool:
    report = json.loads(run(plan.build / "p2b-report", "--json", "--binary", server.binary,
                            profile.parent).stdout)
    return bool(report["profiles"][0]["binaries"][0]["enough"])


def show_recordings(server: Server, plan: Plan, way: str, profiles: Sequence[Path]) -> None:
    windows = [summary_of(profile.parent)["windows"]["taken"] for profile in profiles]
    show(server.name, f"{way}: windows", spread(windows, ",.0f"))
    enough = sum(called_enough(server, plan, profile) for profile in profiles)
    show(server.name, f"{way}: profiles called enough", f"{enough} of {len(profiles)}")


def optimised(server: Server, profile: Path, label: str) -> Path:
    output = server.path(f"{label}.bolt")
    run(SHARED / "workloads/bolt.sh", server.binary, profile, output)
    return output


def share_of_gain(heats: Sequence[Heat], label: str, rival: str) -> float:
    return 100 * gain(heats, ORIGINAL, label) / gain(heats, ORIGINAL, rival)


def show_stopwatch(server: Server, heats: Sequence[Heat]) -> None:
    """The kernel's figure is too coarse for one lap, but over all of them it checks ours."""
    laps = [lap for heat in heats for lap in heat.values()]
    show(server.name, "user µs a request: stopwatch, ticks",
         f"{statistics.mean(lap.by_stopwatch for lap in laps):.2f}, "
         f"{statistics.mean(lap.by_ticks for lap in laps):.2f}")
    show(server.name, "stretches too long to count, %",
         spread([100 * lap.share_left_out for lap in laps], ".2f"))


def compare_gains(server: Server, recorded: Mapping[str, Sequence[Path]], rounds: int) -> None:
    rivals = {label: [server.instrumented_profile(conservative, number) for number in range(2)]
              for label, conservative in (("instrumented", False), ("conservative", True))}
    builds = {label: [optimised(server, profile, f"{label}{i}") for i, profile in enumerate(paths)]
              for label, paths in [*rivals.items(), *recorded.items()]}
    builds["original again"] = [server.binary]
    heats = race(server, {ORIGINAL: [server.binary], **builds}, HEATS_A_ROUND * rounds)
    show_stopwatch(server, heats)
    gains = {label: partial(gain, baseline=ORIGINAL, label=label) for label in builds}
    for label, figure in gains.items():
        low, high = interval(heats, figure)
        show(server.name, f"{label}: gain, %", f"{figure(heats):+.1f} ({low:+.1f} to {high:+.1f})")
    best = max(rivals, key=lambda label: gains[label](heats))
    resolved = interval(heats, gains[best])[0] > 0
    for way in recorded:
        title, share = f"{way}: % of the {best} gain", partial(share_of_gain, label=way, rival=best)
        if not resolved:
            show(server.name, title, "unknown, as that may be no gain; try more rounds")
            continue
        low, high = interval(heats, share)
        show(server.name, title, f"{share(heats):.0f} ({low:.0f} to {high:.0f})",
             "90, within the interval" if low < 90 < high else "90", share(heats) >= 90)


def measure(server: Server, plan: Plan) -> None:
    reference, again = (server.instrumented_profile(True, number) for number in range(2))
    show(server.name, "once a request", " ".join(server.kind.once_a_request))
    show_entries(server, "instrumented", [reference], 99)
    (ceiling, _), = overlaps(server.binary, reference, [again])
    show(server.name, "instrumented: overlap of two runs", f"{ceiling:.1f}")
    recorded = {}
    for way in plan.ways:
        profiles = [record(server, plan, way, i) for i in range(1 if plan.quick else RECORDINGS)]
        recorded[way] = profiles
        show_recordings(server, plan, way, profiles)
        show_entries(server, way, profiles, 80)
        overlap, direction = zip(*overlaps(server.binary, reference, profiles))
        show(server.name, f"{way}: overlap", spread(overlap), "90",
             statistics.median(overlap) >= 90)
        show(server.name, f"{way}: direction", spread(direction))
    if not plan.quick:
        compare_gains(server, recorded, plan.rounds)
