"""Traces of real AArch64 programs go to us and to LLVM's tools; the profiles must be equal."""
import re

import pytest

from compiling import LINES, PROBES, facts, ours, theirs
from converting import CONVERT, convert, counts, perf2bolt, summary_of
from emulating import GCC, GXX, Trace, build
from harness import run

C = ("shapes.c", "shapes_twin.c")
FAR = ("arm_shapes.c", "-Wl,--section-start=.far=0x10000000")
SIGNED = ("-mbranch-protection=standard", "-march=armv8.3-a")
SIGNED_PLT = ("-mbranch-protection=standard", "-Wl,-z,pac-plt")
# Loading the shared library would fill the trace.
CPP = ("shapes.cpp", "-static-libstdc++", "-static-libgcc")
BUILDS = {
    "gcc": (GCC, *C),
    "gcc-static": (GCC, *C, "-static"),
    "gcc-signed": (GCC, *C, *SIGNED, "-no-pie"),
    "gcc-signed-plt": (GCC, *C, *SIGNED_PLT, "-no-pie"),
    "gcc-far": (GCC, *FAR),
    "g++": (GXX, *CPP),
    "clang": ("clang-22", *C),
    "clang-signed": ("clang-22", *C, *SIGNED),
    "clang-signed-plt": ("clang-22", *C, *SIGNED_PLT),
    "clang-far": ("clang-22", *FAR),
    "clang-far-fixed": ("clang-22", *FAR, "-no-pie"),
}
SIMILAR = {"gcc-signed", "clang", "clang-signed-plt", "clang-far"}  # to others of these


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.slow] * (name in SIMILAR)) for name in BUILDS])
def test_bolt_profiles_equal_perf2bolts(name, monkeypatch):
    if name.endswith("plt"):
        # glibc does not sign what such stubs check, so they run only where checks do nothing.
        monkeypatch.setenv("QEMU_CPU", "cortex-a72")
    trace = Trace(build("app", *BUILDS[name], "-Wl,--emit-relocs"))
    trace.write_script("script")
    trace.write_preagg("trace")
    log = perf2bolt("app", "--pa", "-p", "trace", "-o", "oracle.fdata", "-v=1")
    convert("app", "-p", "script")
    mine, expected = counts("out.fdata"), counts("oracle.fdata")
    assert len(expected) > 20 and expected - mine == {}
    # BOLT takes the jump around GNU ld's veneers for bad padding, and gives up the function before.
    ignored = re.findall(r"function ([\w/]+)\S* has invalid padding", log.stdout + log.stderr)
    assert {edge.split()[1] for edge in mine - expected} <= set(ignored)
    dropped = summary_of("app", "-p", "script")["binaries"][0]["dropped"]
    # In glibc's assembly, one function runs on into the next.
    assert dropped == ({"range_spans_functions": 1} if name == "gcc-static" else {})

    run(CONVERT, "app", "-p", "script", "-o", "out.preagg", "--format=preagg")
    perf2bolt("app", "--pa", "-p", "out.preagg", "-o", "again.fdata")
    assert counts("again.fdata") == expected
    log = run("llvm-bolt-22", "app", "-data", "out.fdata", "-o", "app.bolt", "--report-stale")
    assert "have non-empty execution profile" in log.stdout
    assert "stale" not in log.stdout + log.stderr


@pytest.mark.parametrize("compiler", [GCC, "clang-22"])
def test_the_size_of_pages_changes_nothing(compiler):
    trace = Trace(build("app", compiler, *C, "-Wl,-z,max-page-size=65536"))
    profiles = set()
    for page in (4096, 16384, 65536):
        trace.write_script("script", page)
        profiles.add(convert("app", "-p", "script"))
    assert len(profiles) == 1 and len(counts("out.fdata")) > 50


# Without -march, because llvm-profgen cannot decode retaa and drops the ranges that end in it.
@pytest.mark.parametrize("flags", [LINES, PROBES, LINES + SIGNED[:1]], ids="".join)
@pytest.mark.parametrize("program", [
    pytest.param(("clang-22", "callers.c"), marks=pytest.mark.slow, id="c"),
    pytest.param(("clang++-22", *CPP), id="c++")])
def test_sample_profiles_equal_llvm_profgens(program, flags):
    app = build("app", *program, *flags)
    Trace(app, limit=900_000).write_script("script")
    mine, expected = (
        {place: rest for place, rest in found.items() if found[place[:1]] != "0:0"}
        for found in (facts(tool(app, "--perfscript=script")) for tool in (ours, theirs)))
    assert len(mine) > 15 and mine == expected


def test_ranges_that_end_in_signed_returns_count():
    app = build("app", "clang-22", "callers.c", *LINES, *SIGNED)
    Trace(app, limit=900_000).write_script("script")
    found = facts(ours(app, "--perfscript=script"))
    assert "retaa" in run("llvm-objdump-22", "--disassemble-symbols=sort", app).stdout
    # The trace may end within a call.
    assert int(found["sort", "7"]) == pytest.approx(int(found["sort", "1"].split()[0]), abs=1)
    assert int(found["sort", "7"]) > 100
