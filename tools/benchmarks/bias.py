"""How near two loops come to their true shares, in circumstances that could favour either."""
import shutil
from collections import Counter

from .recording import recorder
from .report import show, spread
from .servers import WAYS, denying
from .workloads import ROOT, SCRATCH, compiled, run

CASES = ["crowd_then_alone", "idle_threads", "bursts", "long_waits", "short_processes",
         "quick_calls", "slow_calls", "clock_reads", "masked_stretches", "requests", "cache_misses"]
MILLISECONDS = "3000"
SPARSE_MILLISECONDS = "30000"  # a pool that is all but idle gives few windows


def share_over_truth(case: str, way: str) -> float:
    """For the loop that really made fewer turns."""
    program = compiled(ROOT / "tests/programs/shares.c", "-pthread")
    # A run with no windows would leave the last profile in place.
    shutil.rmtree(SCRATCH / "bias", ignore_errors=True)
    output = run(*denying(way), *recorder(SCRATCH / "bias"), program, case,
                 SPARSE_MILLISECONDS if case == "long_waits" else MILLISECONDS).stdout
    turns = Counter(dict(zip(("one", "other"), map(int, output.split()[-2:]))))
    counts: Counter[str] = Counter()
    for fields in map(str.split, (SCRATCH / "bias/shares.fdata").read_text().splitlines()):
        if fields[1] == fields[4]:
            counts[fields[1].partition("_")[0]] += int(fields[-1])
    smaller = turns.most_common()[-1][0]
    return counts[smaller] / (counts["one"] + counts["other"]) / (turns[smaller] / turns.total())


def measure(rounds: int) -> None:
    for case in CASES:
        for way in WAYS:
            ratios = [share_over_truth(case, way) for _ in range(rounds)]
            show("bias", f"{case}, {way}", spread(ratios, ".2f"), "0.8 to 1.2",
                 all(0.8 <= ratio <= 1.2 for ratio in ratios))
