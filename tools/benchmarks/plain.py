"""Races llvm-bolt's flags on a profile of plain samples."""
from .report import show
from .workloads import Workload

FUNCTIONS = ["-reorder-functions=cdsort"]
BLOCKS = ["-reorder-blocks=ext-tsp"]
SPLITTING = ["-split-functions", "-split-all-cold", "-split-eh"]
CHOICES = {
    "functions": FUNCTIONS,
    "functions+blocks": FUNCTIONS + BLOCKS,
    "functions+splitting": FUNCTIONS + SPLITTING,
    "functions+blocks+splitting": FUNCTIONS + BLOCKS + SPLITTING,
}


def race_flags(workload: Workload, rounds: int) -> None:
    profile = workload.record("ip", "--source=ip")
    binaries = [workload.optimise(label, profile, flags) for label, flags in CHOICES.items()]
    for label, (_, text) in zip(CHOICES, workload.race(binaries, rounds)):
        show(workload.name, label, text)
