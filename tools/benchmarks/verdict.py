"""Whether a profile is called enough just when more data would not make the program faster."""
import json
import shutil
from pathlib import Path
from typing import Any

from .recording import SOURCE
from .report import show
from .workloads import RECORD, Workload, run

# Each is a list of runs that are appended, by their overhead; None stands for the default.
RECORDINGS: list[list[float | None]] = [[0.2], [0.6], [2], [6], [None], [None] * 4]


def record(workload: Workload, label: str, overheads: list[float | None]) -> Path:
    shutil.rmtree(workload.path(label), ignore_errors=True)
    for overhead in overheads:
        profile = workload.record(label, SOURCE, "--append",
                                  *([f"--overhead={overhead}"] if overhead else []))
    return profile


def report_on(workload: Workload, profile: Path) -> dict[str, Any]:
    report = run(RECORD.with_name("p2b-report"), "--json", "--binary", workload.binary,
                 profile.parent).stdout
    row: dict[str, Any] = json.loads(report)["profiles"][0]["binaries"][0]
    return row


def calibrate(workload: Workload, rounds: int) -> None:
    profiles = [record(workload, f"verdict{i}", runs) for i, runs in enumerate(RECORDINGS)]
    reference = workload.instrumented_profile(conservative=False)
    *results, (_, instrumented) = workload.race(
        [workload.optimise(f"verdict{i}", path) for i, path in enumerate([*profiles, reference])],
        rounds)
    for profile, (_, gain) in zip(profiles, results):
        row = report_on(workload, profile)
        show(workload.name, f"{row['samples']} windows, novelty {100 * row['novelty']:.2f}%, "
             + ("enough" if row["enough"] else "not enough"), gain)
    show(workload.name, "instrumentation", instrumented)
