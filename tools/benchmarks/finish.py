"""How long the user waits for the profile once the program has ended, and the memory it takes."""
import re
import statistics
import subprocess
import time
from pathlib import Path

from .report import show, spread
from .workloads import RECORD, Word, Workload, run

TOOL_NAMES = ("p2b-", "perf")


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Polled, as rusage would mix in the program's memory."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        peak = re.search(r"VmHWM:\s+(\d+)", status)
        if not peak or not status.split()[1].startswith(TOOL_NAMES):
            peaks.pop(pid if peak else 0, None)  # a fork of the tool that has become the program
            return
        peaks[pid] = int(peak[1])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)
    except (FileNotFoundError, ProcessLookupError):
        pass


def watch(*command: Word) -> tuple[float, float]:
    """When it ended, and the peaks of its processes together in MB."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        while tool.poll() is None:
            note_peaks(tool.pid, peaks)
            time.sleep(0.003)
    if tool.returncode:
        run(*command)  # again, to show why
    return time.time(), sum(peaks.values()) * 1024 / 1e6


def compare(workload: Workload, rounds: int) -> None:
    mark = workload.path("ended")
    program: list[Word] = ["sh", "-c", '"$@" && touch "$0"', mark, *workload.command()]
    data = workload.path("perf.data")
    watch("perf", "record", "-e", "cpu-clock:u", "-o", data, "--", *program)
    ended, peer_memory = watch("perf2bolt-22", "--ba", "-p", data, "-o",
                               workload.path("perf.fdata"), workload.binary)
    peer_wait = ended - mark.stat().st_mtime
    show(workload.name, "perf and perf2bolt, once", f"{peer_wait:.1f} s, {peer_memory:.0f} MB")
    results: dict[str, list[tuple[float, float]]] = {"ip": [], "lookahead": []}
    for _ in range(rounds):
        for source, rows in results.items():
            ended, memory = watch(RECORD, f"--source={source}", "-o", workload.path(source),
                                  *program)
            rows.append((ended - mark.stat().st_mtime, memory))
    for source, rows in results.items():
        waits, sizes = zip(*rows)
        wait, size = statistics.median(waits), statistics.median(sizes)
        show(workload.name, f"{source}: wait in s, 1/{peer_wait / wait:.0f} of the peer's",
             spread(waits, ".2f"), "under 1", wait < 1)
        show(workload.name, f"{source}: MB, 1/{peer_memory / size:.1f} of the peer's",
             spread(sizes, ".0f"), "under 300", size < 300)
