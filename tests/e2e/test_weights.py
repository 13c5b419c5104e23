"""Each run counts for the time or the events that it stands for, whatever its source and rate."""
import itertools
import json
import re
from pathlib import Path

import pytest

import compiling
import perf_data
import raw_profile
from converting import CONVERT, REPORT, convert, counts, summary_of
from harness import ROOT, Output, build, build_hot, record, run

BASE = 0x10000
TWO_LOOPS = """
.globl main
.irp name, main, first, second
.type \\name, @function
\\name: dec %edi
        jnz \\name
        ret
.size \\name, . - \\name
.endr
.section .note.GNU-stack
"""


@pytest.fixture
def loops():
    """The addresses of the loops in ./app."""
    Path("app.s").write_text(TWO_LOOPS)
    build("app", "app.s", "-Wl,--emit-relocs")
    return {name: int(address, 16)
            for address, name in re.findall(r"(\w+) t (first|second)", run("nm", "app").stdout)}


def write_recording(path, address, samples, depth, **event):
    stack = [(BASE + address + 2, BASE + address, 0)] * depth
    Path(path).write_bytes(perf_data.recording(
        [perf_data.mapping(1, 5, BASE, BASE, 0, "/app"),
         *[perf_data.sample(2, 5, BASE + address, stack)] * samples], **event))
    return path


def share_of_first(*inputs):
    convert("-p", ",".join(inputs), "app")
    first = sum(count for edge, count in counts("out.fdata").items() if " first" in edge)
    return first / counts("out.fdata").total()


@pytest.mark.parametrize("first, second", [
    ((10, 32, {"period": 1000000}), (100, 32, {"period": 100000})),
    ((100, 16, {"period": 1000000}), (100, 32, {"period": 1000000})),
    ((10, 32, {"frequency": 100}), (400, 16, {"frequency": 4000})),
    ((10, 32, {"frequency": 100}), (100, 32, {"period": 3000000})),
    ((10, 32, {"period": 1600000, "event": perf_data.BRANCHES}),
     (100, 32, {"period": 100000, "event": perf_data.TAKEN_BRANCHES})),
    ((10, 0, {"frequency": 99}), (100, 0, {"frequency": 990})),
])
def test_equal_work_at_different_rates_weighs_the_same(loops, first, second):
    for name, (samples, depth, event) in (("first", first), ("second", second)):
        write_recording(name, loops[name], samples, depth, **event)
        convert("-p", name, "app")
        assert counts("out.fdata").total() == samples * (depth or 1)
    assert share_of_first("first", "second") == pytest.approx(0.5, abs=0.001)


def test_sums_are_exact_in_any_order_and_grouping(loops):
    inputs = [write_recording(f"{period}.data", loops[name], 7, depth, period=period)
              for name, depth, period in (("first", 32, 240000), ("second", 32, 720000),
                                          ("first", 16, 100003), ("second", 0, 5000))]
    sums = set()
    for *early, last in itertools.permutations(inputs):
        run(CONVERT, "-p", ",".join(early), "-o", "part.p2b")
        summary = summary_of("-p", last, "-p", "part.p2b")
        sums.add(Path("out.p2b").read_bytes())
    assert len(sums) == 1 and summary["branches"]["used"] == 7 * (32 + 32 + 16)


def test_text_keeps_its_weight(loops):
    write_recording("first", loops["first"], 10, 32, period=9000000)
    write_recording("second", loops["second"], 100, 32, period=900000)
    run(CONVERT, "-p", "first", "--format=preagg", "-o", "first.preagg", "app")
    run(CONVERT, "-p", "second", "--format=preagg", "-o", "second.preagg", "app")
    Path("joined").write_text(Path("first.preagg").read_text() + Path("second.preagg").read_text())
    line = f" 5 9000000 cycles:u: {loops['first']:x} "
    line += f" {loops['first'] + 2:#x}/{loops['first']:#x}/P/-/-/1" * 32
    Path("script").write_text(f"{line}\n" * 10)
    for inputs in (["first.preagg", "second"], ["joined"], ["script", "second"]):
        assert share_of_first(*inputs) == 0.5


def test_appended_plain_samples_count_for_their_time():
    for name, rate in (("seldom", "-F200"), ("often", "-F4000")):
        output = record("--source=ip", "--append", rate, build_hot(name, name), 400)
    assert output.binaries["often"]["samples"] > 10 * output.binaries["seldom"]["samples"]
    assert output.binaries["seldom"]["share"] == pytest.approx(0.5, abs=0.12)


def test_a_perf_data_is_as_small_as_what_was_seen_and_as_heavy_as_the_run(recorded):
    live, converted = Output(recorded.live), Output(recorded.directory)
    assert converted.summary["branches"]["used"] == pytest.approx(
        live.summary["branches"]["used"], rel=0.2)
    assert live.summary["branches"]["seen"] == live.summary["windows"]["branches"]
    assert converted.binaries["app"]["executions"] == pytest.approx(
        live.binaries["app"]["executions"], rel=0.2)
    diff = json.loads(run(REPORT, "--json", "--diff", recorded.live, recorded.data).stdout)["diff"]
    assert diff[0]["edge_overlap"] > 0.9


def test_weights_add_nothing_to_the_density(recorded):
    run(CONVERT, "-p", recorded.live, "--format=preagg", "-o", "text", recorded.app)
    unweighted = Output(recorded.directory).binaries["app"]["density"]
    assert unweighted / 3 < Output(recorded.live).binaries["app"]["density"] < unweighted * 3
    convert("-p", "text", "--summary=summary.json", recorded.app)
    assert unweighted / 3 < Output(".").binaries["app"]["density"] < unweighted * 3


def magnified(path, factor):
    """Pre-aggregated text, as of a run that is that many times as long."""
    lines = [line.split() for line in Path(path).read_text().splitlines()]
    Path("large").write_text("".join(
        " ".join([*fields[:3], *(str(int(count) * factor) for count in fields[3:])]) + "\n"
        for fields in lines))
    return "large"


def test_bolt_lays_out_huge_counts_alike(recorded):
    run(CONVERT, "-p", recorded.data, "--format=preagg", "-o", "small", recorded.app)
    for text in ("small", magnified("small", 1 << 30)):
        convert("-p", text, recorded.app)
        run("llvm-bolt-22", recorded.app, "-data=out.fdata", "-o", "app.bolt", "-split-functions",
            "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort")
        run("objcopy", "-O", "binary", "-j", ".text", "app.bolt", f"{text}.code")
    assert Path("small.code").read_bytes() == Path("large.code").read_bytes() != b""


@pytest.mark.parametrize("flags", [compiling.LINES, compiling.PROBES], ids="".join)
def test_clang_keeps_the_odds_of_huge_counts(flags):
    app = compiling.build("app", "callers.c", *flags)
    compiling.record(app)
    run(CONVERT, "-p", "perf.data", "--format=preagg", "-o", "small", app)
    odds = []
    for factor in (1 << 8, 1 << 30):
        text = magnified("small", factor)
        code = run("clang-22", "-O2", *flags, "-S", "-emit-llvm", "-o", "-",
                   f"-fprofile-sample-use={compiling.ours(app, '-p', text)}",
                   ROOT / "tests/programs/callers.c").stdout
        work = re.search(r"^define [^\n]*@work\(.*?^}", code, re.M | re.S)[0]
        weights = [re.search(rf'^{tag} = .*"branch_weights", i32 (-?\d+), i32 (-?\d+)', code, re.M)
                   for tag in re.findall(r"br i1 .*!prof (!\d+)", work)]
        odds.append([int(pair[1]) % 2**32 / (int(pair[1]) % 2**32 + int(pair[2]) % 2**32)
                     for pair in weights])
    assert odds[1] == pytest.approx(odds[0], abs=0.01) and max(abs(p - 0.5) for p in odds[0]) > 0.3


def test_gcc_compiles_huge_counts_alike():
    app = build("app", "callers.c", "-g")
    compiling.record(app)
    run(CONVERT, "-p", "perf.data", "--format=preagg", "-o", "small", app)
    code = set()
    for factor in (1 << 8, 1 << 34):
        run(CONVERT, "-p", magnified("small", factor), "--format=gcc", "-o", "app.afdo", app)
        code.add(run("gcc", "-O2", "-fauto-profile=app.afdo", "-S", "-o", "-",
                     ROOT / "tests/programs/callers.c").stdout)
    assert len(code) == 1


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_version_opens_whole(version):
    stored = ROOT / f"tests/data/version-{version}.p2b"
    run(CONVERT, "-p", stored, "-o", "again.p2b")
    (old_version, old_counters, old), (_, counters, new) = map(raw_profile.read,
                                                               (stored, "again.p2b"))
    assert (old_version, old_counters, len(old)) == (version, counters, len(new))
    for before, after in zip(old, new):
        assert before.items() <= after.items()
        assert [*map(bool, after["worth"])] == [bool(after["traces"]), bool(after["plain"])]


def test_the_parts_of_a_window_read_back_as_one_sample(hot):
    live = record("--source=lookahead", "--overhead=2", "--depth=20000", "--perf-data=perf.data",
                  hot, 1000).binaries["hot"]
    run(CONVERT, "-p", "perf.data", "-o", "converted")
    assert 0 < Output("converted").binaries["hot"]["samples"] <= live["samples"] < 100
