"""What each mapping tracker costs, beside no recorder and beside perf."""
import re
import time

from .report import show, spread
from .workloads import RECORD, SCRATCH, Word, run

# The rate is low so that the figures show tracking, not sampling.
RECORDERS: dict[str, list[Word]] = {
    "none": [],
    "perf record": ["perf", "record", "-qBN", "-e", "cpu-clock:u", "-F", "10",
                    "-o", SCRATCH / "perf.data"],
    **{f"--tracker {name}": [RECORD, "-q", "--source=ip", f"--tracker={name}", "-F", "10",
                             "-o", SCRATCH / "trackers"] for name in ("perf", "bpf")},
}
PROCESSES = "s=$(date +%s%N); for i in $(seq 2000); do /bin/true; done; echo $(($(date +%s%N) - s))"


def figures_under(recorder: list[Word]) -> dict[str, float]:
    calls = run(*recorder, "perf", "bench", "syscall", "basic", "-l", "5000000").stdout
    began = time.monotonic()
    run(*recorder, "true")
    return {"ms to record `true`": 1000 * (time.monotonic() - began),
            "ns a system call": 1000 * float(re.findall(r"(\S+) usecs/op", calls)[0]),
            "µs a process": float(run(*recorder, "sh", "-c", PROCESSES).stdout) / 2000 / 1000}


def compare(rounds: int) -> None:
    results = [{name: figures_under(words) for name, words in RECORDERS.items()}
               for _ in range(rounds)]
    for figure in results[0]["none"]:
        for name in RECORDERS:
            values = [result[name][figure] for result in results]
            ratios = [result[name][figure] / result["perf record"][figure] for result in results]
            show("", f"{figure}, {name}",
                 f"{spread(values, '.0f')}; {spread(ratios, '.2f')} of perf")
