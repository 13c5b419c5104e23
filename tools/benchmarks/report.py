"""One line for each figure."""
import statistics
from collections.abc import Sequence


def spread(values: Sequence[float], form: str = ".1f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def show(workload: str, figure: str, value: str, target: str = "", met: bool = True) -> None:
    verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{workload:10}{figure:44}{value:36}{verdict}".rstrip(), flush=True)
