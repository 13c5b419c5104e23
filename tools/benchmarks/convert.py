"""p2b-convert beside perf2bolt: the same edges, sooner and in less memory."""
import collections
import os
import re
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from .report import show, spread
from .workloads import RECORD, ROOT, Word, Workload, run

CONVERT = ROOT / "build/p2b-convert"
PERF2BOLT = "/usr/lib/llvm-22/bin/perf2bolt"
RUNS_IN_A_RECORDING = {"sqlite": 1, "python": 1, "clang": 3}


def measure(*command: Word, feed: Iterable[bytes] = ()) -> tuple[float, float]:
    """Seconds, and the peak of its largest process in MB."""
    began = time.monotonic()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as tool:
        assert tool.stdin
        tool.stdin.writelines(feed)
        tool.stdin.close()
        _, tool.returncode, usage = os.wait4(tool.pid, 0)
    if tool.returncode:
        sys.exit(f"bench: {command[0]} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def recording_of(workload: Workload, binary: Path, label: str) -> Path:
    """Kept until the binary changes."""
    data = workload.path(f"{label}.data")
    if not data.exists() or data.stat().st_mtime < binary.stat().st_mtime:
        run(RECORD, "-q", "-o", workload.path(label), "--source=lookahead", "--overhead=100",
            "--perf-data", data, "sh", "-c", '"$@"; ' * RUNS_IN_A_RECORDING[workload.name], "sh",
            *workload.command(binary=binary))
    return data


def identical_share(ours: Path, theirs: Path) -> float:
    counts = [collections.Counter[str](), collections.Counter[str]()]
    for path, edges in zip((ours, theirs), counts):
        for fields in map(str.split, path.read_text().splitlines()):
            if len(fields) > 2:
                edges[" ".join(fields[:-2])] += int(fields[-1])
    return 100 * (counts[0] & counts[1]).total() / max(edges.total() for edges in counts)


def stale_functions(workload: Workload, profile: Path) -> int:
    done = run("llvm-bolt-22", workload.binary, "-data", profile, "-o", "/dev/null")
    return sum(map(int, re.findall(r"(\d+) \(\S+ of all profiled\) functions? have invalid",
                                   done.stdout + done.stderr)))


def show_parity(workload: Workload, ours: Path, theirs: Path, label: str = "") -> None:
    share = identical_share(ours, theirs)
    show(workload.name, f"{label}edge weight identical, %", f"{share:.4f}", "99.9", share >= 99.9)
    stale = [stale_functions(workload, profile) for profile in (ours, theirs)]
    show(workload.name, f"{label}stale: ours, the peer's", f"{stale[0]}, {stale[1]}",
         "no more", stale[0] <= stale[1])


def repeated(data: Path, times: int) -> Iterator[bytes]:
    """The recording with its records that many times, and no features."""
    with data.open("rb") as file:
        header = bytearray(file.read(104))
        offset, size = struct.unpack_from("<QQ", header, 40)
        struct.pack_into("<Q48x", header, 48, size * times)
        yield bytes(header) + file.read(offset - len(header))
        for _ in range(times):
            file.seek(offset)
            for done in range(0, size, 1 << 20):
                yield file.read(min(1 << 20, size - done))


def compare(workload: Workload, rounds: int) -> None:
    data = recording_of(workload, workload.binary, "convert")
    ours, theirs = workload.path("ours.fdata"), workload.path("theirs.fdata")
    show(workload.name, "recording, MB", f"{data.stat().st_size / 1e6:.0f}")
    results = [(measure(CONVERT, "-p", data, "-o", ours, workload.binary),
                measure(PERF2BOLT, "-strict=0", "-p", data, "-o", theirs, workload.binary))
               for _ in range(rounds)]
    for index, (unit, target) in enumerate((("seconds", 20), ("MB", 10))):
        for side, name in enumerate(("p2b-convert", "perf2bolt")):
            show(workload.name, f"{unit}, {name}", spread([row[side][index] for row in results]))
        ratios = [peer[index] / own[index] for own, peer in results]
        show(workload.name, f"{unit}, the peer's over ours", spread(ratios),
             f"{target}" if workload.name == "clang" else "", statistics.median(ratios) >= target)
    show_parity(workload, ours, theirs)

    once, tenfold = (measure(CONVERT, "-p", "-", "-o", "/dev/null", workload.binary,
                             feed=repeated(data, times)) for times in (1, 10))
    for index, (unit, limit) in enumerate((("time", 10), ("memory", 1.05))):
        ratio = tenfold[index] / once[index]
        show(workload.name, f"{unit} for ten times the records, piped", f"{ratio:.2f} times",
             f"{limit}", ratio <= limit)


def second_round(workload: Workload, rounds: int) -> None:
    """Optimises again from a recording of the optimised binary."""
    def optimise(label: str, binary: Path) -> Path:
        profile = workload.path(f"{label}.fdata")
        run(CONVERT, "-p", recording_of(workload, binary, label), "-o", profile, binary)
        return workload.optimise(label, profile, extra=["--enable-bat"])

    first = optimise("convert", workload.binary)
    second = optimise("round2", first)
    theirs = workload.path("theirs.fdata")
    peer = subprocess.run([PERF2BOLT, "-p", workload.path("round2.data"), "-o", theirs, first],
                          capture_output=True, text=True)
    if peer.returncode:
        show(workload.name, "perf2bolt fails", peer.stderr.strip().splitlines()[-1])
        show(workload.name, "translated: stale functions",
             str(stale_functions(workload, workload.path("round2.fdata"))))
    else:
        show_parity(workload, workload.path("round2.fdata"), theirs, "translated: ")
    for label, (_, text) in zip(("first", "second"), workload.race([first, second], rounds)):
        show(workload.name, f"speed-up of the {label} round", text)
