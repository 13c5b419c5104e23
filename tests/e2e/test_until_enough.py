"""--until-enough ends a recording when its profile is no longer thin."""
import json

import pytest

from attaching import Recorder, Service
from converting import REPORT
from harness import record, run

LOOKAHEAD = "--source=lookahead"
BRISK = (LOOKAHEAD, "--overhead=10", "--max-stop=1ms")
# The tests that wait for the verdict would otherwise wait for ever if it never came.
AT_MOST = "--duration=100"


def is_enough(binary):
    report = json.loads(run(REPORT, "--json", "--binary", binary).stdout)
    return report["profiles"][0]["binaries"][0]["enough"]


def attached(app, *options):
    with Recorder("--until-enough", AT_MOST, *options, "-p", app.pid) as recorder:
        return recorder.finish(by=None)


def test_a_launched_program_runs_on(hot):
    output = record(LOOKAHEAD, "--until-enough", "--depth=500", hot, 4000)
    assert output.summary["ended_by"] == "converged" and output.stdout == "done\n"
    assert is_enough(hot) and "thin" not in output.stderr


def test_a_program_that_ends_first_is_still_thin(hot):
    output = record(LOOKAHEAD, "--until-enough", "--overhead=2", hot, 200)
    assert output.summary["ended_by"] == "exit" and not is_enough(hot)


@pytest.mark.parametrize("options, wanted", [(BRISK, 100), (("--source=ip",), 10000)])
def test_attaching_ends_soon_after_the_verdict_holds(service, options, wanted):
    with Service(service).tell("thread 0") as app:
        output = attached(app, *options)
    assert output.summary["ended_by"] == "converged" and is_enough(service)
    assert wanted <= output.binaries["service"]["samples"] < 4 * wanted


def test_appended_runs_count(service):
    with Service(service).tell("thread 0") as app:
        first = attached(app, *BRISK).summary["windows"]["taken"]
        summary = attached(app, *BRISK, "--append").summary
    assert summary["ended_by"] == "converged" and summary["windows"]["taken"] < 1.5 * first


def test_snapshots_that_append_lose_it_nothing(service):
    with Service(service).tell("thread 0") as app:
        output = attached(app, *BRISK, "--append", "--snapshot-every=0.01")
    assert output.summary["ended_by"] == "converged" and is_enough(service)


def test_it_waits_for_every_binary_that_was_named(service, hot):
    with Service(service).tell("thread 0") as app, \
            Recorder(LOOKAHEAD, "--until-enough", "--overhead=50", "-d", 2, "--binary", service,
                     "--binary", hot, "-p", app.pid) as recorder:
        assert recorder.finish(by=None, status=125).summary["ended_by"] == "duration"
