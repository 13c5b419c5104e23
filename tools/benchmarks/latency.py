"""What attaching with the defaults does to Redis's throughput and its slowest answers."""
import contextlib
import re
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .daemons import Running, Server
from .recording import attached
from .report import interval, show, spread
from .workloads import need, run, summary_of

PAIRS_A_ROUND = 20
REQUESTS, WARM_UP_REQUESTS = 40000, 5000  # of each of SET and GET
KEYS = 10000


@dataclass(frozen=True)
class Heat:
    requests_a_second: float
    p999_ms: float


@dataclass(frozen=True)
class Pair:
    alone: Heat
    attached: Heat


def benchmark(redis: Running, requests: int) -> Heat:
    log = run("redis-benchmark", "-h", "127.0.0.1", "-p", str(redis.port), "-t", "set,get",
              "-r", str(KEYS), "-n", str(requests), "--precision", "3").stdout
    rates = re.findall(r"throughput summary: ([\d.]+)", log)
    # Its table halves the distance to 100% at each line, so the nearest to 99.9% is 99.902%.
    tails = re.findall(r"by percentile distribution:.*?^(?:99\.9|100\.)\d+% <= ([\d.]+)", log,
                       re.M | re.S)
    if len(rates) != 2 or len(tails) != 2:
        sys.exit(f"bench: cannot read this, which redis-benchmark 7 would not print:\n{log}")
    return Heat(statistics.harmonic_mean(list(map(float, rates))),
                statistics.mean(map(float, tails)))


def run_heat(server: Server, redis: Running, recorded: bool) -> Heat:
    """The warm-up takes the recorder past its first windows, which are smaller."""
    with attached(redis.pid, server.path("latency")) if recorded else contextlib.nullcontext():
        benchmark(redis, WARM_UP_REQUESTS)
        return benchmark(redis, REQUESTS)


def throughput_lost(pairs: Sequence[Pair]) -> float:
    return 100 * (1 - statistics.median(
        pair.attached.requests_a_second / pair.alone.requests_a_second for pair in pairs))


def latency_added(pairs: Sequence[Pair]) -> float:
    return statistics.median(pair.attached.p999_ms - pair.alone.p999_ms for pair in pairs)


def show_change(title: str, pairs: Sequence[Pair], figure: Callable[[Sequence[Pair]], float],
                most: float) -> None:
    low, high = interval(pairs, figure)
    show("redis", title, f"{figure(pairs):+.2f} ({low:+.2f} to {high:+.2f})",
         f"{most} at most" + (", within the interval" if low < most < high else ""),
         figure(pairs) <= most)


def measure(rounds: int) -> None:
    need("redis-tools")
    server = Server("redis")
    pairs, recordings = [], []
    with server.started(server.binary) as redis:
        benchmark(redis, REQUESTS)
        for number in range(PAIRS_A_ROUND * rounds):
            heats = {recorded: run_heat(server, redis, recorded)
                     for recorded in ((True, False) if number % 2 else (False, True))}
            pairs.append(Pair(alone=heats[False], attached=heats[True]))
            recordings.append(summary_of(server.path("latency"))["windows"])
    medians = [windows["stop_us"]["median"] for windows in recordings if windows["taken"]]
    if not medians:
        sys.exit(f"bench: no heat has any windows; see {server.path('latency')}/summary.json")
    for label, side in (("alone", [pair.alone for pair in pairs]),
                        ("attached", [pair.attached for pair in pairs])):
        show("redis", f"{label}: requests a second",
             spread([heat.requests_a_second for heat in side], ",.0f"))
        show("redis", f"{label}: p99.9 latency, ms", spread([heat.p999_ms for heat in side], ".2f"))
    show("redis", "windows a heat", spread([windows["taken"] for windows in recordings], ".0f"))
    show("redis", "stated stop, µs: median", spread(medians, ",.0f"))
    show_change("throughput lost, %", pairs, throughput_lost, 2)
    show_change("p99.9 latency added, ms", pairs, latency_added, 0.3)
