"""Look-ahead's counts are in proportion to real executions, under both ways of stopping."""
import collections
import os

import pytest

from harness import build, denying, fdata_lines, give_up, record

pytestmark = pytest.mark.alone

PERF_EVENT_OPEN = 298
LOOKAHEAD = "--source=lookahead"
TRIES = 6
TOLERANCE = 0.2


@pytest.fixture(scope="module")
def shares(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shares") / "shares", "shares.c")


@pytest.fixture(params=["timer", "preemption"])
def way(request):
    return request.param


class Runs:
    """Appends recordings of the program, and adds up the turns that its loops really made."""

    def __init__(self, program, way):
        self.program, self.way = program, way
        self.prefix = denying(PERF_EVENT_OPEN) if way == "preemption" else ()
        self.turns = collections.Counter()

    def add(self, case, milliseconds, overhead=50):
        self.output = record(LOOKAHEAD, "--append", f"--overhead={overhead}", self.program, case,
                             milliseconds, prefix=self.prefix)
        self.turns.update(dict(zip(("one", "other"), map(int, self.output.stdout.split()[-2:]))))

    def counts(self):
        counts = collections.Counter()
        # A pool that is all but idle may give no window in one run.
        profile = self.output.directory / "shares.fdata"
        for fields in fdata_lines(profile) if profile.exists() else ():
            if fields[1] == fields[4]:
                counts[fields[1].partition("_")[0]] += int(fields[-1])
        return counts

    def error(self):
        """How far the smaller loop's share is from the truth, as a part of that."""
        counts, smaller = self.counts(), min(self.turns, key=self.turns.get)
        share = counts[smaller] / max(counts["one"] + counts["other"], 1)
        return abs(share / (self.turns[smaller] / sum(self.turns.values())) - 1)

    def assert_right(self, add_more):
        """Noise falls with each run that is added, and a bias stays."""
        for _ in range(TRIES):
            add_more()
            if self.error() < TOLERANCE:
                break
        assert self.error() < TOLERANCE, (self.counts(), self.turns)
        stops = self.output.summary["windows"]["stopped_by"]
        # An idle program has so few stops that one of the other kind would decide this.
        assert stops[self.way] >= max(0.8 * (sum(stops.values()) - 1), 1)


@pytest.mark.parametrize("case, milliseconds", [
    ("crowd_then_alone", 1000), ("idle_threads", 2500), ("bursts", 1500),
    ("short_processes", 1500), ("quick_calls", 1000), ("slow_calls", 1000), ("clock_reads", 1000),
    ("requests", 500), ("long_waits", 6000)])
def test_shares_are_true(shares, way, case, milliseconds):
    runs = Runs(shares, way)
    runs.assert_right(lambda: runs.add(case, milliseconds))


def test_cache_misses_are_priced(shares, way):
    """The price is an estimate, and a shared machine's memory can be twice as slow from one minute
    to the next. With no price, the slow loop gets over ten times its due."""
    runs = Runs(shares, way)
    for _ in range(2):
        runs.add("cache_misses", 1000)
    counts, turns = runs.counts(), runs.turns
    assert 1 / 3 < counts["one"] / turns["one"] / (counts["other"] / turns["other"]) < 4


def test_threads_whose_bursts_are_shorter_than_the_timer_get_windows(shares):
    windows = record(LOOKAHEAD, "--overhead=50", shares, "long_waits", 6000).summary["windows"]
    assert windows["taken"] > windows["skipped"].get("not_running", 0) / 3


def test_code_that_runs_with_signals_blocked_has_its_share(shares):
    runs = Runs(shares, "preemption")
    runs.prefix = ()
    runs.assert_right(lambda: runs.add("masked_stretches", 1000))


def test_the_pace_has_no_bearing(shares, way):
    runs = Runs(shares, way)
    runs.assert_right(lambda: (runs.add("only_one", 1000, 3), runs.add("only_other", 1000, 50)))


def test_counts_estimate_executions(shares):
    runs = Runs(shares, "timer")
    runs.add("only_one", 500)
    # The time model knows nothing of this CPU's speed.
    assert 1 / 3 < runs.counts()["one"] / runs.turns["one"] < 3


@pytest.mark.parametrize("case", ["clock_reads", "quick_calls"])
def test_windows_run_to_full_depth(shares, case):
    windows = record(LOOKAHEAD, "--overhead=50", shares, case, 500).summary["windows"]
    assert windows["full_depth_share"] > 0.95


def test_a_timer_stops_no_thread_in_a_call(shares):
    windows = record(LOOKAHEAD, "--overhead=50", shares, "slow_calls", 500).summary["windows"]
    assert windows["skipped"]["in_system_call"] > 10
    assert windows["calls_mended"] == 0


@pytest.mark.parametrize("offset", [0, 1000000])
def test_a_window_sees_the_clock_of_its_time_namespace(shares, root, offset):
    if not os.path.exists("/proc/self/timens_offsets"):
        give_up("this kernel has no time namespaces")
    seen = record(LOOKAHEAD, "--overhead=50", "unshare", "--time", "--fork",
                  f"--monotonic={offset}", shares, "clock_reads", 500).shares("shares")
    assert "one" in seen and "time_went_back" not in seen
