"""Times builds of a server against each other, by their user CPU time for a request."""
import contextlib
import os
import random
import shutil
import statistics
import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .daemons import SOURCES, Server
from .workloads import Word, compiled

WARM_UP_SECONDS, SECONDS_A_BUILD = 0.2, 0.35
TOTALS = struct.Struct("3Q")  # as in stopwatch.c


@dataclass(frozen=True)
class Lap:
    """One build in one heat. Times are microseconds a request."""
    by_stopwatch: float
    by_ticks: float
    share_left_out: float


Heat = Mapping[str, Lap]


def readings(totals: Path, pid: int) -> list[float]:
    """The stopwatch's totals, then the kernel's figure for user time, in seconds."""
    ticks = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])
    return [*TOTALS.unpack(totals.read_bytes()), ticks / os.sysconf("SC_CLK_TCK")]


def lap_between(before: Sequence[float], after: Sequence[float], requests: int) -> Lap:
    nanoseconds, timed, too_long, seconds = (new - old for old, new in zip(before, after))
    if timed < requests:
        sys.exit(f"bench: the stopwatch timed {timed} stretches in {requests} requests; "
                 "add the calls that the server makes to stopwatch.c")
    return Lap(by_stopwatch=nanoseconds / timed * (timed + too_long) / requests / 1e3,
               by_ticks=1e6 * seconds / requests, share_left_out=too_long / (timed + too_long))


def run_heat(server: Server, builds: Mapping[str, Path]) -> Heat:
    """Starts a new copy of each build, since where its pages happen to lie changes its speed."""
    stopwatch = compiled(SOURCES / "stopwatch.c", "-shared", "-fPIC")
    # On one CPU all meet the same drift, and a batch thread that wakes lets the running one finish.
    pinned: list[Word] = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "chrt", "-b", "0"]
    totals = [server.path(f"lane{lane}.totals") for lane in range(len(builds))]
    with contextlib.ExitStack() as stack:
        servers = []
        for file, binary in zip(totals, builds.values()):
            copy = file.with_suffix("")
            copy.unlink(missing_ok=True)
            shutil.copy(binary, copy)
            file.write_bytes(bytes(TOTALS.size))
            servers.append(stack.enter_context(server.started(
                copy, [*pinned, "env", f"LD_PRELOAD={stopwatch}", f"STOPWATCH={file}"])))
        server.load(servers, WARM_UP_SECONDS, pinned)
        before = [readings(file, running.pid) for file, running in zip(totals, servers)]
        requests = server.load(servers, SECONDS_A_BUILD * len(builds), pinned)
        after = [readings(file, running.pid) for file, running in zip(totals, servers)]
    return {label: lap_between(old, new, requests)
            for label, old, new in zip(builds, before, after)}


def race(server: Server, builds: Mapping[str, Sequence[Path]], heats: int) -> list[Heat]:
    """The binaries under one label take turns from heat to heat, and the order is shuffled."""
    shuffler = random.Random(1)
    return [run_heat(server, {label: builds[label][heat % len(builds[label])]
                              for label in shuffler.sample(list(builds), len(builds))})
            for heat in range(heats)]


def gain(heats: Sequence[Heat], baseline: str, label: str) -> float:
    """As a percentage. A ratio is taken within a heat, where the machine's drift cancels."""
    return 100 * (statistics.geometric_mean(
        heat[baseline].by_stopwatch / heat[label].by_stopwatch for heat in heats) - 1)
