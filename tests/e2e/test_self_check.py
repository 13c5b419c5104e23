"""A profile that contradicts itself, or the plain samples beside it, is never good enough."""
import json
import re
import subprocess
from pathlib import Path

import pytest

import harness
from converting import CONVERT, REPORT
from harness import Output, build, denying, record, run

DENSE = "--source=lookahead", "--overhead=100"
PERF_EVENT_OPEN = 298
STEPS = """
.globl main
.type main, @function
main:   call parse
call2:  call reply
again:  jmp main
.size main, . - main
.irp name, parse, reply
.type \\name, @function
\\name: nop
\\name\\()_end: ret
.size \\name, . - \\name
.endr
.section .note.GNU-stack
"""


def verdict(profile, binary):
    return json.loads(run(REPORT, "--json", profile, "--binary", binary).stdout)[
        "profiles"][0]["binaries"][0]


def write_stacks(path, starts, depth):
    """Stacks of the loop in ./steps, which start at these of its five branches."""
    Path("steps.s").write_text(STEPS)
    at = {name: int(address, 16) for address, name in re.findall(
        r"(\w+) [tT] (\w+)", run("nm", build("steps", "steps.s")).stdout)}
    loop = [("main", "parse"), ("parse_end", "call2"), ("call2", "reply"),
            ("reply_end", "again"), ("again", "main")]
    stacks = ([loop[(start + i) % 5] for i in reversed(range(depth))] for start in starts)
    Path(path).write_text("".join(
        "".join(f" {at[source]:#x}/{at[target]:#x}/P/-/-/1" for source, target in stack) + "\n"
        for stack in stacks))
    return path


def test_stacks_that_all_end_in_one_call_are_not_enough():
    fair = verdict(write_stacks("fair", [*range(5)] * 200, 3), "steps")
    assert fair["enough"] and fair["check"]["flaws"] == [] and fair["check"]["unbalanced"] == 0
    cut = verdict(write_stacks("cut", [0] * 995 + [*range(5)], 3), "steps")
    assert not cut["enough"] and cut["density"] > 60
    assert cut["check"]["unbalanced"] == pytest.approx(0.5, abs=0.01)
    assert re.search(r"^biased: 50% .* 998 times and \w+ 3 times", cut["shortfall"])
    assert cut["shortfall"] in run(REPORT, "cut", "--binary=steps").stdout
    assert "is biased" in run(CONVERT, "-q", "-p", "cut", "-o", "out.fdata", "steps").stderr


def test_a_few_stacks_are_thin_and_not_biased():
    assert verdict(write_stacks("few", [0] * 10, 3), "steps")["shortfall"].startswith("thin")


@pytest.mark.parametrize("form", ["p2b", "preagg"])
def test_a_fair_run_does_not_hide_a_biased_one(form):
    inputs = write_stacks("cut", [0] * 1000, 3), write_stacks("fair", [*range(5)] * 200, 3)
    run(CONVERT, "-p", ",".join(inputs), f"--format={form}", "-o", "sum", "steps")
    assert verdict("sum", "steps")["shortfall"].startswith("biased")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return build(tmp_path_factory.mktemp("awkward") / "awkward", "awkward.cpp", compiler="g++")


def with_control(output):
    if not output.binaries["awkward"]["check"]["control_samples"]:
        if run(harness.RECORD, "--source=ip", "-o", "probe", "true", status=None).returncode:
            harness.give_up("perf events are denied")
        pytest.fail("no plain samples were taken beside look-ahead")
    return output


@pytest.mark.parametrize("mode", ["throw", "longjmp", "chase", "fill", "spin"])
def test_true_profiles_of_awkward_code_pass(awkward, mode):
    output = record(*DENSE, awkward, mode, 600)
    assert {name: row["check"]["flaws"] for name, row in output.binaries.items()
            if row["check"] and row["check"]["flaws"]} == {}
    assert output.summary["branches"]["used"] > 1000


def test_time_that_look_ahead_cannot_see_is_found_and_stays_found(awkward, hot):
    output = with_control(record(*DENSE, awkward, "traced", 1000))
    check = output.binaries["awkward"]["check"]
    assert check["unseen"] == pytest.approx(0.5, abs=0.15) and "in hidden;" in check["flaws"][0]
    assert f"awkward is biased: {check['flaws'][0]}" in output.stderr
    assert "no_lbr" not in Path("p2b-out/awkward.fdata").read_text()
    assert "left out" not in output.stderr.replace("thread was left out", "")
    assert record(*DENSE, "--append", hot).binaries["awkward"]["check"] == check
    assert record(*DENSE, "--append", awkward, "spin", 200).binaries["awkward"]["check"]["flaws"]
    run(CONVERT, "-p", "p2b-out,p2b-out", "-o", "merged")
    assert Output("merged").binaries["awkward"]["check"]["flaws"]
    assert not verdict("merged", awkward)["enough"]


def test_a_default_run_finds_it_too(awkward):
    output = with_control(record("--source=lookahead", awkward, "traced", 1000))
    assert "awkward is biased" in output.stderr


@pytest.mark.parametrize("attaches", [False, True])
def test_control_samples_follow_the_overhead(awkward, attaches):
    command = [awkward, "chase", "1500"]
    if attaches:
        with subprocess.Popen(command) as program:
            output = record("--source=lookahead", "--overhead=5", "-p", program.pid)
    else:
        output = record("--source=lookahead", "--overhead=5", *command)
    # At full rate there would be 145.
    assert with_control(output).binaries["awkward"]["check"]["control_samples"] < 110


def test_without_perf_events_there_is_no_control_and_no_complaint(hot):
    output = record(*DENSE, hot, 300, prefix=denying(PERF_EVENT_OPEN))
    assert output.binaries["hot"]["check"]["control_samples"] == 0
    assert "perf" not in output.stderr and "biased" not in output.stderr
