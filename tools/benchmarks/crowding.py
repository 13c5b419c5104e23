"""Look-ahead where no CPU is spare: what it takes from a program, and what it still yields."""
import contextlib
import os
import statistics
import sys
import time
from pathlib import Path

from . import spinner
from .recording import STEADY, attached, background, recorder, timed, windows_of
from .report import show, spread
from .workloads import SCRATCH, Word, Workload

THREADS, CPUS, SPIN_SECONDS = 16, 2, 5
BUSY_A_CPU = 4
# A round of SQLite's takes some 25 ms. Each is an argument, and room for those is limited.
ROUNDS_A_SECOND, LONGEST_SECONDS = 150, 600


def prices(prefix: list[Word]) -> tuple[float, float, float, float]:
    """For a second of computing: the program's CPU time, the recorder's, idle and wall time."""
    timing = timed(spinner.command(THREADS, SPIN_SECONDS), prefix)
    spin = spinner.parse(timing.output)
    return (spin.cpu / spin.computing, timing.recorder_cpu / spin.computing,
            spin.idle / spin.computing, spin.wall / spin.computing)


def threads(rounds: int) -> None:
    """Accounting leaves out what other processes and the host take, which blurs the wall time."""
    cpus = sorted(os.sched_getaffinity(0))[-CPUS:]
    if len(cpus) < CPUS:
        show("threads", "slowdown", f"skipped: it needs {CPUS} CPUs")
        return
    confined: list[Word] = ["taskset", "-c", ",".join(map(str, cpus))]
    directory = SCRATCH / "spinner.threads"
    losses, by_wall, recordings = [], [], []
    for _ in range(rounds):
        *plain, plain_wall = prices(confined)
        *recorded, wall = prices([*confined, *recorder(directory, STEADY)])
        losses.append([100 * (new - old) / sum(plain) for old, new in zip(plain, recorded)])
        by_wall.append(100 * (wall / plain_wall - 1))
        recordings.append(windows_of(directory))
    for label, values in zip(("interruptions", "the recorder's CPU time", "idle CPUs"),
                             zip(*losses)):
        show("threads", f"lost to {label}, %", spread(values, ".2f"))
    slowdowns = [sum(parts) for parts in losses]
    show("threads", "slowdown, %", spread(slowdowns, ".2f"), "2 at most",
         statistics.median(slowdowns) <= 2)
    show("threads", "slowdown by wall time, %", spread(by_wall, ".2f"))
    show("threads", "windows", spread([windows["taken"] for windows in recordings], ",.0f"))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def yield_beside(busy: int, seconds: float) -> tuple[float, float, float]:
    """SQLite's share of a CPU, and the windows and branches for each second of its CPU time."""
    sqlite = Workload("sqlite")
    directory = sqlite.path("overload")
    scripts = ["train.sql", *["round.sql"] * int(ROUNDS_A_SECOND * (seconds + 5))]
    with contextlib.ExitStack() as stack:
        for _ in range(busy):
            stack.enter_context(background(spinner.command(1, seconds + 10)))
        target = stack.enter_context(background([sqlite.binary, *scripts], sqlite.folder))
        with attached(target.pid, directory, STEADY):
            before = cpu_seconds(target.pid)
            time.sleep(seconds)
            cpu = cpu_seconds(target.pid) - before
        if target.poll() is not None:
            sys.exit("bench: SQLite ended before the recording did; raise ROUNDS_A_SECOND")
    windows = windows_of(directory)
    return cpu / seconds, windows["taken"] / cpu, windows["branches"] / cpu


def overload(rounds: int, seconds: float) -> None:
    """The idle run is shorter, so that the target gets about the same CPU time in both."""
    busy = BUSY_A_CPU * len(os.sched_getaffinity(0))
    idle, loaded = zip(*((yield_beside(0, seconds / BUSY_A_CPU), yield_beside(busy, seconds))
                         for _ in range(rounds)))
    for label, rows in (("idle", idle), (f"{busy} busy", loaded)):
        shares, windows, branches = zip(*rows)
        show("overload", f"{label}: share of a CPU", spread(shares, ".2f"))
        show("overload", f"{label}: windows a CPU second", spread(windows))
        show("overload", f"{label}: branches a CPU second", spread(branches, ",.0f"))
    kept = [100 * new[1] / old[1] for old, new in zip(idle, loaded)]
    show("overload", "windows a CPU second, % of idle", spread(kept, ".0f"), "in proportion (80)",
         statistics.median(kept) >= 80)
    show("overload", "branches a CPU second, % of idle",
         spread([100 * new[2] / old[2] for old, new in zip(idle, loaded)], ".0f"))
