"""How many hardware samples a second the rings can be drained of."""
import json
import statistics

from .convert import recording_of
from .report import show, spread
from .workloads import ROOT, Workload, need, run

TARGET = 1_000_000
SAMPLES = 10 * TARGET


def measure(rounds: int) -> None:
    need("libcmocka-dev")
    run("bash", "-ec", ". tools/packages.sh; build build -DP2B_TESTS=ON")
    clang = Workload("clang")
    data = recording_of(clang, clang.binary, "convert")

    def drain(helpers: int, rate: int) -> dict[str, int]:
        words = map(str, (SAMPLES, helpers, rate))
        figures: dict[str, int] = json.loads(run(ROOT / "build/drain_rings", data, *words).stdout)
        return figures

    alone, helped, paced = zip(*((drain(0, 0), drain(1, 0), drain(0, TARGET))
                                 for _ in range(rounds)))
    one, two = ([1e3 * row["counted"] / row["draining_ns"] for row in rows]
                for rows in (alone, helped))
    show("clang", "distinct traces", f"{alone[0]['traces']:,}")
    show("clang", "million samples a second, one thread", spread(one, ".2f"), "1",
         statistics.median(one) >= 1)
    show("clang", "million samples a second, two threads", spread(two, ".2f"))
    show("clang", "two threads over one", spread([b / a for a, b in zip(one, two)], ".2f"))
    lost = [row["lost"] for row in paced]
    show("clang", "lost in 10 s at a million a second", spread(lost, ".0f"), "0", not any(lost))
    show("clang", "seconds that those took", spread([row["elapsed_ns"] / 1e9 for row in paced]))
