"""Recordings spoilt in the ways that branch hardware is known to, and the trial of each source."""
import collections
import json
import re
import struct
from pathlib import Path

import pytest

import perf_data
from converting import CONVERT
from harness import BUILD, RECORD, Output, build, build_id, run, shared_folder

# The second does not say what its CPU was.
REAL = {"intel-lbr16-callchain.data": "CPU genuineintel_6_42_7",
        "intel-lbr16-raw-callchain.data": "the machine that it ran on"}


def rewrite_stacks(source, change):
    """Writes spoilt.data. `change` gets each stack, and all that its thread has had so far. The
    stack is the last part of a sample, after its length."""
    data = bytearray(source.read_bytes())
    at, size = struct.unpack_from("<QQ", data, 40)
    end, earlier = at + size, collections.defaultdict(list)
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        at += size
        depth = next((depth for depth in range((size - 16) // 24, 2, -1)
                      if struct.unpack_from("<Q", data, at - 24 * depth - 8) == (depth,)), None)
        if kind == 9 and depth:
            stack = list(struct.iter_unpack("<QQQ", data[at - 24 * depth:at]))
            of_thread = earlier[bytes(data[at - size + 16:at - size + 24])]
            of_thread.append(stack)
            data[at - 24 * depth:at] = b"".join(
                struct.pack("<QQQ", *entry) for entry in (change(stack, of_thread) * depth)[:depth])
    Path("spoilt.data").write_bytes(data)
    return "spoilt.data"


def of_another_task(entries):
    return [(source ^ 1 << 40, target ^ 1 << 40, flags) for source, target, flags in entries]


def first_in_user_space(stacks):
    return next((stack for stack in stacks if all(0 < entry[0] < 1 << 47 for entry in stack)),
                stacks[-1])


FAULTS = {
    "reversed": (lambda stack, _: stack[::-1], "cannot follow the one before"),
    "stale": (lambda stack, _: stack[:-3] + of_another_task(stack[-3:]), "outside the program"),
    "frozen": (lambda _, earlier: first_in_user_space(earlier), "stacks are frozen"),
    "truncated": (lambda stack, _: [(source % 2**32, target % 2**32, flags)
                                    for source, target, flags in stack], "outside the program"),
    "truncated targets": (lambda stack, _: [(source, target % 2**32, flags)
                                            for source, target, flags in stack],
                          "outside the program"),
}


def complaints(path, *options):
    said = run(CONVERT, "-p", path, *options, "-o", "out", status=None).stderr
    return [line for line in said.splitlines() if "--check --deep" in line]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", REAL)
def test_each_fault_is_caught_in_a_real_recording(name, fault):
    change, symptom = FAULTS[fault]
    complaint, = complaints(rewrite_stacks(shared_folder() / "recordings" / name, change))
    assert symptom in complaint and REAL[name] in complaint
    assert "% of the" in complaint and "--source lookahead" in complaint
    Path("out/profile.p2b").rename("stored.p2b")
    assert complaints("stored.p2b") == [complaint]


def test_no_real_recording_is_blamed():
    recordings = sorted((shared_folder() / "recordings").glob("*.data"))
    assert len(recordings) > 10
    assert not [path.name for path in recordings if complaints(path)]


def test_nor_is_a_long_straight_loop_or_the_way_into_the_kernel():
    start, kernel = 0x400000, 0xffffffff81000000
    Path("loop.data").write_bytes(perf_data.recording(
        [perf_data.mapping(1, 7, start, 1 << 20, 0, "/gone"),
         *[perf_data.sample(2, 7, start + 30000, [(start + 60000, start, 0)] * 8)] * 50]))
    assert not complaints("loop.data")
    visit = [(kernel + 0x120, kernel + 0x200, 0), (start, kernel + 0x100, 0)]
    Path("kernel.data").write_bytes(perf_data.recording(
        [perf_data.mapping(1, 2**32 - 1, kernel, 1 << 20, kernel, "[kernel.kallsyms]_text"),
         *[perf_data.sample(2, 7, kernel + 0x200, visit * 8)] * 50]))
    assert not complaints("kernel.data", "--kernel")
    assert Output("out").summary["ranges"]["used"] == 50 * 8


CONTRADICTIONS = {
    "source_is_no_branch": lambda stack, _: [(source + 1, target, flags)
                                             for source, target, flags in stack[:9]] + stack[9:],
    "wrong_target": lambda stack, _: [(source, source, flags)
                                      for source, _, flags in stack[:30]] + stack[30:],
}


@pytest.mark.parametrize("reason", CONTRADICTIONS)
def test_branches_are_held_against_the_code(recorded, reason):
    assert Output(recorded.directory).binaries["app"]["check"]["impossible"] == 0
    said = complaints(rewrite_stacks(recorded.data, CONTRADICTIONS[reason]))
    app = Output("out").binaries["app"]
    assert app["dropped"][reason] > 0 and app["check"]["impossible"] > 0
    assert any("contradict its code" in line for line in said)
    report = json.loads(run(BUILD / "p2b-report", "--json", "out").stdout)
    assert not report["profiles"][0]["binaries"][0]["enough"]


def test_so_are_the_ranges_between_them():
    Path("app.s").write_text(".globl main; .type main, @function\n"
                             "main: jmp last; nop; last: jmp main; .size main, . - main\n")
    app = build("app", "app.s", "-no-pie", "-Wl,-z,noexecstack")
    main = int(re.search(r"(\w+) T main", run("nm", app).stdout)[1], 16)
    # The first jump is missing from the stacks.
    stack = [(main + 3, main, 0)] * 2
    Path("perf.data").write_bytes(perf_data.recording(
        [perf_data.mapping(1, 7, 0x400000, 0x2000, 0, app),
         *[perf_data.sample(2, 7, main, stack)] * 50], [(app, build_id(app))]))
    assert "33% of its branches and ranges contradict its code" in complaints("perf.data")[0]


@pytest.mark.alone
def test_the_deep_check_scores_each_source_that_opens():
    sources = json.loads(run(RECORD, "--check", "--deep", "--json").stdout)["sources"]
    trials = {row["name"]: row.get("trial") for row in sources}
    assert all(bool(trials[row["name"]]) == row["works"] for row in sources)
    assert trials["lookahead"]["overlap"] > 0.97 and trials["lookahead"]["impossible"] == 0
    assert trials["lookahead"]["lost"] < 0.5 < 1 + trials["lookahead"]["overhead"]
    assert 0.4 < trials["ip"]["overlap"] < trials["lookahead"]["overlap"]
    assert "needs --check" in run(RECORD, "--deep", "true", status=125).stderr
