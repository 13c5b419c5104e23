"""One line for each figure, with its range or its interval."""
import random
import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

RESAMPLES = 2000

Heat = TypeVar("Heat")


def spread(values: Sequence[float], form: str = ".1f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def interval(heats: Sequence[Heat],
             figure: Callable[[Sequence[Heat]], float]) -> tuple[float, float]:
    """The figure's 95% confidence interval, from resampling whole heats."""
    resampler = random.Random(1)
    values = sorted(figure(resampler.choices(heats, k=len(heats))) for _ in range(RESAMPLES))
    return values[RESAMPLES // 40], values[-1 - RESAMPLES // 40]


def show(workload: str, figure: str, value: str, target: str = "", met: bool = True) -> None:
    verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{workload:10}{figure:44}{value:36}{verdict}".rstrip(), flush=True)
