"""System calls keep their promises, however often look-ahead stops the thread that makes them."""
import json
import os

import pytest

from harness import BUILD, build, denying, give_up, run
from torturing import CALLS, SOCKET_COUNTS, WAITS, torture

PIDFD_GETFD = 438
UNSUPPORTED = 77


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mending")
    return {name: build(folder / name, f"{name}.c") for name in ("waits", "counts")}


def program_with(programs, case):
    program = programs["waits" if case in WAITS else "counts"]
    if case == "ring_waits" and run(program, case, 0, status=None).returncode == UNSUPPORTED:
        give_up("this kernel offers no io_uring")
    return program


def enduring(hardships):
    return {**os.environ, "HARDSHIPS": hardships}


@pytest.mark.parametrize("case, hardships", [*((case, "arguments signals") for case in CALLS),
                                             ("sleeps", "numbers"), ("polls", "numbers")])
def test_recorded_calls_keep_their_promises(programs, case, hardships, stopping):
    torture(program_with(programs, case), case, stopping, 250, env=enduring(hardships))


def harass(programs, case, way, hardships, prefix=()):
    """Stops the case thousands of times a second, wherever it is. Returns how the mendings went."""
    verdict, mendings = run(*prefix, BUILD / "harass", way, program_with(programs, case), case,
                            250, env=enduring(hardships), timeout=60).stdout.splitlines()
    assert verdict == "ok"
    return json.loads(mendings)


@pytest.mark.parametrize("way, hardships",
                         [("interrupt", "numbers"), ("follow", "arguments signals")])
@pytest.mark.parametrize("case", CALLS)
def test_harassed_calls_keep_their_promises(programs, case, way, hardships):
    mendings = harass(programs, case, way, hardships)
    assert mendings["done"] and not mendings["cut_short"]


@pytest.mark.parametrize("case", ["socket_timeouts", "terminal_reads", *SOCKET_COUNTS])
def test_calls_keep_their_promises_where_descriptors_cannot_be_borrowed(programs, case):
    mendings = harass(programs, case, "follow", "arguments signals no_borrowing",
                      denying(PIDFD_GETFD))
    assert mendings["done"] and not mendings["cut_short"]


@pytest.mark.parametrize("denied", [(), (PIDFD_GETFD,)])
def test_a_receive_is_left_short_and_counted_rather_than_lose_a_descriptor(programs, denied):
    assert harass(programs, "descriptors_midway", "follow", "arguments signals",
                  denying(*denied) if denied else ())["cut_short"]
