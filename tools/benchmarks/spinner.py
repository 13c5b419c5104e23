"""Runs spinner.c, which sees from inside a program what time is taken from it."""
from dataclasses import dataclass

from .workloads import ROOT, Word, compiled


@dataclass(frozen=True)
class Spin:
    """Times are seconds, summed over threads or CPUs, except the wall time."""
    computing: float
    cpu: float
    idle: float
    wall: float
    gaps_us: list[int]


def command(threads: int, seconds: float) -> list[Word]:
    return [compiled(ROOT / "tools/benchmarks/spinner.c", "-pthread"), str(threads), str(seconds)]


def parse(output: str) -> Spin:
    totals, *gaps = output.splitlines()
    computing, cpu, idle, wall = map(float, totals.split())
    return Spin(computing, cpu, idle, wall, list(map(int, gaps)))
