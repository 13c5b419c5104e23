"""The torture tests of look-ahead, on AArch64."""
import json

import pytest

from arm_guest import CROSS, build

from torturing import CALLS, LIFECYCLES, RELENTLESS, SERVERS, SOCKET_COUNTS, WAITS

PERF_EVENT_OPEN, PIDFD_GETFD = 241, 438
QUICK = {"signal_storm", "epoll_server", "sleeps", "polls", "handled_signals", "unix_sends"}


def cases(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torture")
    return lambda name: (folder / name if (folder / name).exists()
                         else build(folder / name, f"{name}.c"))


def holder_of(case):
    return ("waits" if case in WAITS else "lifecycle" if case in LIFECYCLES else
            "calls" if case in SERVERS else "counts")


@pytest.mark.parametrize("stopping", [pytest.param("timer", marks=pytest.mark.slow), "preemption"])
@pytest.mark.parametrize("case", cases(LIFECYCLES + SERVERS + CALLS))
def test_recorded(guest, program, case, stopping):
    prefix = (program("deny"), PERF_EVENT_OPEN) if stopping == "preemption" else ()
    output = guest.record(*RELENTLESS, program(holder_of(case)), case, 1000,
                          prefix=("env", "HARDSHIPS=arguments signals slowly", *prefix))
    windows = output.summary["windows"]
    assert output.stdout == "ok\n" and windows["stopped_us"] + sum(windows["skipped"].values()) > 0
    assert "sandbox_failed" not in windows["skipped"] and windows["calls_cut_short"] == 0


def harass(guest, program, case, way, hardships, prefix=()):
    """The emulator gets through so few calls that a short run may need no mending."""
    for milliseconds in (400, 1500, 6000):
        verdict, text = guest.run("env", f"HARDSHIPS={hardships}", *prefix, CROSS / "harass", way,
                                  program(holder_of(case)), case, milliseconds,
                                  timeout=100).stdout.splitlines()
        mendings = json.loads(text)
        assert verdict == "ok" and not mendings["cut_short"]
        if mendings["done"]:
            return True
    return False


@pytest.mark.parametrize("way, hardships", [("interrupt", "numbers"),
                                            ("follow", "arguments signals slowly"),
                                            pytest.param("interrupt", "", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", cases(CALLS))
def test_harassed(guest, program, case, way, hardships):
    # With no filter to trip, a sleep is left to the kernel.
    assert harass(guest, program, case, way, hardships) or (case, hardships) == ("sleeps", "")


@pytest.mark.slow
@pytest.mark.parametrize("case", ["socket_timeouts", "terminal_reads", *SOCKET_COUNTS])
def test_harassed_where_descriptors_cannot_be_borrowed(guest, program, case):
    assert harass(guest, program, case, "follow", "arguments signals slowly no_borrowing",
                  (program("deny"), PIDFD_GETFD))


@pytest.mark.parametrize("stack", ["own_stack", "alternate_stack", "alternate_stack_alone",
                                   "one_shot"])
def test_a_handlers_return_is_not_taken_for_a_calls(guest, program, stack):
    assert guest.run(CROSS / "harass", "interrupt", program("handlers"), stack,
                     800).stdout.startswith("ok\n")


@pytest.mark.slow
def test_rewritten_code_is_followed(guest, program):
    shares = guest.record("--overhead=50", program("threads"), "generated_code", 4000
                          ).shares("threads")
    assert 1.5 < shares["called_by_new_code"] / shares["called_by_old_code"] < 8


@pytest.mark.slow
def test_a_leak_checker_is_not_upset(guest):
    app = build("leaky", "threads.c", "-fsanitize=address", "-static-libasan")
    output = guest.record(*RELENTLESS, app, "four_alike", 1500)
    assert output.stdout == "ok\n" and output.summary["windows"]["skipped"]["leak_checker"]
