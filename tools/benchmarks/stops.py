"""How long an attached program is stopped: as the summary says, and as a thread sees it."""
import contextlib
import math
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import spinner
from .recording import attached, background, windows_of
from .report import show, spread
from .workloads import SCRATCH, Word, Workload

MEDIAN_US, P99_US = 300, 1000
SPIN_SECONDS = 5


def output_of(command: Sequence[Word], directory: Path | None) -> str:
    """Records it into the directory, if there is one."""
    with background(command) as process:
        with attached(process.pid, directory) if directory else contextlib.nullcontext():
            output, _ = process.communicate()
    if process.returncode:
        sys.exit(f"bench: {command[0]} ended with status {process.returncode}")
    return output


def show_stated(name: str, recordings: Sequence[dict[str, Any]]) -> None:
    for key, most in (("median", MEDIAN_US), ("p99", P99_US), ("longest", None)):
        values = [windows["stop_us"][key] for windows in recordings]
        show(name, f"stated stop, µs: {key}", spread(values, ",.0f"),
             f"{most:,} at most" if most else "", not most or statistics.median(values) <= most)
    show(name, "windows", spread([windows["taken"] for windows in recordings], ",.0f"))
    show(name, "windows ended by the deadline, %",
         spread([100 * windows["ended"].get("deadline", 0) / windows["taken"]
                 for windows in recordings]))


def added_gap(plain: Sequence[int], recorded: Sequence[int], rank: float) -> int:
    """The length that `rank` more gaps reach with the recorder than without, or 0 if none is."""
    signed = [(gap, 1) for gap in recorded] + [(gap, -1) for gap in plain]
    excess = 0
    for gap, sign in sorted(signed, key=lambda pair: (-pair[0], pair[1])):
        excess += sign
        if excess >= rank:
            return gap
    return 0


def show_added(key: str, most: int, rank: float, plain: Sequence[int],
               recorded: Sequence[int]) -> None:
    """Two counts of the machine's own gaps differ by chance, by up to `noise` in 95% of runs."""
    gap = added_gap(plain, recorded, rank)
    noise = 2 * math.sqrt(2 * sum(own >= min(gap, most) for own in plain))
    if gap and noise < rank:
        show("spinner", f"added gaps, µs: {key}", f"{gap:,}", f"{most:,} at most", gap <= most)
    else:
        show("spinner", f"added gaps, µs: {key}",
             "unknown, as the machine's own hide them; try more rounds or a quieter machine")


def show_gaps(label: str, spins: Sequence[spinner.Spin]) -> None:
    for least in (100, P99_US):
        show("spinner", f"{label}: gaps a second over {least:,} µs",
             spread([sum(gap > least for gap in spin.gaps_us) / spin.wall for spin in spins]))
    show("spinner", f"{label}: longest gap, µs",
         spread([max(spin.gaps_us, default=0) for spin in spins], ",.0f"))
    show("spinner", f"{label}: time in gaps, %",
         spread([sum(spin.gaps_us) / spin.wall / 1e4 for spin in spins], ".2f"))


def from_summary(workload: Workload, rounds: int) -> None:
    recordings = []
    for _ in range(rounds):
        output_of(workload.command(), workload.path("stops"))
        recordings.append(windows_of(workload.path("stops")))
    show_stated(workload.name, recordings)


def from_outside(rounds: int) -> None:
    command, directory = spinner.command(1, SPIN_SECONDS), SCRATCH / "spinner.stops"
    plain, recorded, recordings = [], [], []
    for _ in range(rounds):
        plain.append(spinner.parse(output_of(command, None)))
        recorded.append(spinner.parse(output_of(command, directory)))
        recordings.append(windows_of(directory))
    show_stated("spinner", recordings)
    show_gaps("alone", plain)
    show_gaps("attached", recorded)
    taken = sum(windows["taken"] for windows in recordings)
    without, with_us = ([gap for spin in spins for gap in spin.gaps_us]
                        for spins in (plain, recorded))
    show_added("median", MEDIAN_US, taken / 2, without, with_us)
    show_added("p99", P99_US, taken / 100, without, with_us)
