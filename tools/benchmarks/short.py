"""How much of a program that runs for a few milliseconds look-ahead finds in many runs."""
import shutil
import statistics
from pathlib import Path

from .recording import recorder, timed, windows_of
from .report import show, spread
from .workloads import SCRATCH, Word, Workload, run

RUNS = 300
TINY_INPUT = ("CREATE TABLE param AS "
              "SELECT 1 AS seed, 8 AS customers, 4 AS products, 20 AS orders;\n")
LOOP = ["sh", "-ec", f'for run in $(seq {RUNS}); do "$@"; done', "loop"]


class ShortSqlite(Workload):
    """One of the workload's 200 rounds, on 20 orders in place of 1,500."""

    def __init__(self) -> None:
        super().__init__("sqlite")
        self.path("sql").write_text(TINY_INPUT)

    def path(self, label: str) -> Path:
        return SCRATCH / f"short.{label}"

    def command(self, data: str = "train", binary: Path | None = None) -> list[Word]:
        return [binary or self.binary, self.path("sql"), self.folder / "round.sql"]


def functions_in(profile: Path) -> set[str]:
    """Those at either end of a counted branch. Local names have a suffix that varies by tool."""
    rows = [line.split() for line in profile.read_text().splitlines()]
    return {name.partition("/")[0] for row in rows if len(row) == 8 and int(row[7])
            for is_symbol, name in (row[0:2], row[3:5])
            if is_symbol != "0" and not name.endswith("@PLT")}


def measure(rounds: int) -> None:
    workload = ShortSqlite()
    run(*workload.command(binary=workload.instrumented(conservative=True)))
    reference = functions_in(workload.counts_path(conservative=True))
    output = workload.path("recording")
    ways = {"one loop": [*recorder(output), *LOOP],
            "--append": [*LOOP, *recorder(output, "--append")]}
    plain_ms = []
    results: dict[str, list[tuple[float, int, float]]] = {way: [] for way in ways}
    for _ in range(rounds):
        plain = timed([*LOOP, *workload.command()])
        plain_ms.append(1000 * plain.wall / RUNS)
        for way, prefix in ways.items():
            shutil.rmtree(output, ignore_errors=True)
            wall = timed([*prefix, *workload.command()]).wall
            taken = windows_of(output)["taken"]
            found = functions_in(output / "sqlite.fdata") & reference
            results[way].append((100 * len(found) / len(reference), taken, wall / plain.wall))
    show("short", "ms a plain run", spread(plain_ms))
    show("short", "functions that instrumentation finds", str(len(reference)))
    for way, rows in results.items():
        shares, windows, slowdowns = zip(*rows)
        show("short", f"{way}: functions found, %", spread(shares), "90",
             statistics.median(shares) >= 90)
        show("short", f"{way}: windows", spread(windows, ",.0f"))
        show("short", f"{way}: wall time over plain", spread(slowdowns, ".2f"))
