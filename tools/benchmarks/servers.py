"""How true look-ahead's profile of a server is, and what llvm-bolt gains from it."""
import json
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .daemons import Server, compiled
from .report import show, spread
from .workloads import ROOT, Word, overlaps, run, summary_of

# The ways of stopping a thread, by the system calls that the recorder is denied.
PERF_EVENT_OPEN = "298"
WAYS = {"default": "", "no-perf": PERF_EVENT_OPEN}
RECORDINGS = 3  # each look-ahead profile is a different sample of the load


@dataclass(frozen=True)
class Plan:
    build: Path
    ways: Sequence[str]
    seconds: float
    overhead: float
    quick: bool
    rounds: int


def record(server: Server, plan: Plan, way: str, number: int) -> Path:
    """Attaches to a new server for as long as the load lasts, and returns the .fdata file."""
    directory = server.path(f"{way}{number}")
    profile = directory / f"{server.name}.fdata"
    profile.unlink(missing_ok=True)
    denying: list[Word] = [compiled(ROOT / "tests/programs/deny.c"), WAYS[way]] if WAYS[way] else []
    with ThreadPoolExecutor() as pool, server.started(server.binary) as running:
        recorder = pool.submit(
            run, *denying, plan.build / "p2b-record", "--source=lookahead", "-o", directory,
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
