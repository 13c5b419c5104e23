"""How densely look-ahead samples, and how long it stops a thread."""
import os
import signal
import statistics
from pathlib import Path

import pytest

from attaching import Recorder, Service, children_of
from harness import record, state_of, wait_until

pytestmark = pytest.mark.alone

LOOKAHEAD = "--source=lookahead"


def cost_share(windows):
    return windows["cost_us"] / windows["running_us"]


def usual_cost_share(take_windows):
    """A short run cannot pay off a single stall of the machine."""
    return statistics.median(cost_share(take_windows()) for _ in range(3))


def attached_for_a_while(service, *options):
    with Service(service).tell("thread 0") as app, \
            Recorder(LOOKAHEAD, *options, "-d", 1.5, "-p", app.pid) as recorder:
        return recorder.finish(by=None).summary["windows"]


def test_an_explicit_overhead_is_a_bound_from_the_start(hot):
    assert usual_cost_share(
        lambda: record(LOOKAHEAD, "--overhead=2", hot, 1500).summary["windows"]) < 0.04


def test_a_launched_program_is_sampled_densely_at_first(hot):
    summary = record(LOOKAHEAD, hot, 100).summary
    assert summary["event"] == "dense at first, then 2% overhead"
    assert cost_share(summary["windows"]) > 0.1


def test_the_dense_start_ends_once_the_profile_has_converged(hot):
    # One loop converges by its number of windows alone, at 2,000.
    windows = record(LOOKAHEAD, "--depth=100", hot, 8000).summary["windows"]
    assert 500 < windows["taken"] < 3000


def test_attaching_keeps_to_two_percent(service):
    assert 0.005 < usual_cost_share(lambda: attached_for_a_while(service)) < 0.04


def test_windows_are_sized_for_the_longest_stop(service):
    # A fast CPU gets most of the way to the default depth within a millisecond.
    short, long = (attached_for_a_while(service, "--overhead=10", *options)
                   for options in (["--max-stop=500us"], ["--max-stop=20ms"]))
    assert 2 * short["branches"] / short["taken"] < long["branches"] / long["taken"]
    assert 0 < short["stop_us"]["median"] <= short["stop_us"]["p99"] <= short["stop_us"]["longest"]


def test_the_deadline_ends_a_window_that_is_too_deep(hot):
    output = record(LOOKAHEAD, "--overhead=20", "--depth=65536", "--max-stop=200us", hot, 300)
    output.assert_hot("hot", "hot_function")
    assert output.summary["windows"]["stop_us"]["median"] < \
        record(LOOKAHEAD, "--overhead=20", "--depth=65536", hot, 300
               ).summary["windows"]["stop_us"]["median"]


def test_a_thread_is_let_go_whatever_the_sandbox_does(service):
    with Service(service) as app, \
            Recorder(LOOKAHEAD, "--overhead=100", "--depth=65536", "-p", app.pid) as recorder:
        print("spin 100000", file=app.stdin, flush=True)
        sandboxes = [child for child in children_of(recorder.pid)
                     if Path(f"/proc/{child}/comm").read_text() == "p2b-sandbox\n"]
        assert sandboxes
        for _ in range(20):
            wait_until(lambda: state_of(app.pid) == "t")
            os.kill(sandboxes[0], signal.SIGSTOP)
            # The worker would give the sandbox up after two seconds.
            wait_until(lambda: state_of(app.pid) != "t", seconds=1)
            os.kill(sandboxes[0], signal.SIGCONT)
        assert "sandbox_failed" not in recorder.finish().summary["windows"]["skipped"]


def test_the_summary_has_the_recorders_whole_cpu_time(hot):
    before = os.times()
    output = record(LOOKAHEAD, "--overhead=50", hot, 1000)
    after = os.times()
    windows = output.summary["windows"]
    everything = sum(after[2:4]) - sum(before[2:4])
    assert windows["recorder_cpu_us"] / 1e6 == pytest.approx(
        everything - windows["running_us"] / 1e6, rel=0.3, abs=0.1)
    assert "the median stop took" in output.stderr
