"""What a fleet's recorder costs a node, and how fast its pieces add up."""
import os
import re
import shutil
import statistics
import time
from pathlib import Path

from . import pieces
from .report import show
from .soak import started
from .workloads import RECORD, ROOT, SCRATCH, Workload, compiled, run

CONVERT = RECORD.with_name("p2b-convert")
BURST_SECONDS, PERIOD_SECONDS = 10, 600
REAL_PIECES = 4
# Each turn runs a binary that has never been seen: a copy with a build ID of its own.
CHURN = """
import os, subprocess, sys
original, folder, old_id = open(sys.argv[1], "rb").read(), sys.argv[2], bytes.fromhex(sys.argv[3])
for turn in range(10**9):
    path = f"{folder}/app-{turn}"
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o755), "wb") as copy:
        copy.write(original.replace(old_id, os.urandom(len(old_id))))
    subprocess.run([path, "40"], stdout=subprocess.DEVNULL)
    os.unlink(path)
    with open(f"{folder}/turns", "w") as turns:
        print(turn, file=turns)
"""


def fresh(name: str) -> Path:
    shutil.rmtree(SCRATCH / name, ignore_errors=True)
    (SCRATCH / name).mkdir()
    return SCRATCH / name


def record_real_pieces(workload: Workload, spool: Path) -> list[Path]:
    loop = 'while :; do "$@" >/dev/null; done'
    with started("sh", "-c", loop, "sh", *workload.command()) as load:
        run(RECORD, "-q", "--spool", spool, "--snapshot-every", str(BURST_SECONDS), "-d",
            str(REAL_PIECES * BURST_SECONDS), "--children", "-p", str(load.pid))
    return sorted(spool.glob("*.piece"))[:REAL_PIECES]


def timed_convert(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and MB."""
    seconds, kibibytes = run("time", "-f", "%e %M", CONVERT, *arguments).stderr.split()[-2:]
    return float(seconds), int(kibibytes) * 1024 / 1e6


def merge(workload: Workload, _rounds: int) -> None:
    real = record_real_pieces(workload, fresh("fleet.spool"))
    size = statistics.mean(path.stat().st_size for path in real)
    show(workload.name, "KB a piece", f"{size / 1e3:.0f}")
    parts, tree, made = [pieces.read_parts(path) for path in real], fresh("fleet.tree"), 0
    for count in (1000, 100000):
        for index in range(made, count):
            host, sequence = index % 1000, index // 1000
            (tree / f"{host}-{sequence}.piece").write_bytes(pieces.forge(
                parts[index % len(parts)], host, sequence, 1800000000 + sequence * PERIOD_SECONDS))
        made = count
        seconds, memory = timed_convert("-p", tree, "-o", workload.path("fleet.fdata"),
                                        workload.binary)
        show(workload.name, f"{count} pieces: pieces a second", f"{count / seconds:.0f}", "1000",
             count / seconds >= 1000)
        show(workload.name, f"{count} pieces: MB", f"{memory:.0f}")
    seconds, memory = timed_convert("--compact", tree)
    show(workload.name, "compacting them: seconds, MB, KB left",
         f"{seconds:.0f}, {memory:.0f}, {sum(p.stat().st_size for p in tree.iterdir()) / 1e3:.0f}")
    shutil.rmtree(tree)


def family_megabytes(pid: int) -> float:
    """The proportional set sizes of a process and its descendants."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                    for child in path.read_text().split()]
    except OSError:
        return 0
    size = re.search(r"^Pss: +(\d+)", rollup, re.M)
    return int(size[1] if size else 0) * 1024 / 1e6 + sum(map(family_megabytes, children))


def duty(minutes: int) -> None:
    """The bursts are those of a real cycle, but follow each other with no pause."""
    spool, folder = fresh("duty.spool"), fresh("duty.binaries")
    hot = compiled(ROOT / "tests/programs/hot.c")
    build_id = run("readelf", "-n", hot).stdout.partition("Build ID:")[2].split()[0]
    with started("sh", "-c", 'python3 -c "$0" "$1" "$2" "$3" & shift 3; '
                 'while :; do "$@" >/dev/null; done', CHURN, hot, folder, build_id,
                 *Workload("sqlite").command()) as load, \
            started(RECORD, "-q", "--spool", spool, f"--duty={BURST_SECONDS}s/{BURST_SECONDS}s",
                    "-d", f"{minutes}m", "--children", "-p", str(load.pid)) as recorder:
        peaks = [0.0] * minutes
        began = time.monotonic()
        while not (ended := os.wait4(recorder.pid, os.WNOHANG))[0]:
            minute = min(int(time.monotonic() - began) // 60, minutes - 1)
            peaks[minute] = max(peaks[minute], family_megabytes(recorder.pid))
            time.sleep(0.5)
        turns = (folder / "turns").read_text().strip()
    bursts = minutes * 60 // BURST_SECONDS
    seconds = (ended[2].ru_utime + ended[2].ru_stime) / bursts
    share = 100 * seconds / PERIOD_SECONDS / len(os.sched_getaffinity(0))
    show("duty", "binaries that came and went", turns)
    show("duty", "bursts, pieces", f"{bursts}, {len(list(spool.glob('*.piece')))}")
    show("duty", "CPU seconds a burst", f"{seconds:.2f}")
    show("duty", "% of this machine's CPUs at 10s/10m", f"{share:.3f}", "0.1", share < 0.1)
    show("duty", "most MB in each minute", " ".join(f"{peak:.0f}" for peak in peaks) + " ",
         "100, and flat", max(peaks) < 100 and peaks[-1] <= 1.2 * statistics.median(peaks))
