"""Traces of real AArch64 programs go to us and to LLVM's tools; the profiles must be equal."""
import pytest

from compiling import LINES, PROBES, facts, ours, theirs
from converting import CONVERT, convert, counts, perf2bolt, summary_of
from emulating import GCC, GXX, Trace, build
from harness import run

C = ("shapes.c", "shapes_twin.c")
FAR = ("arm_shapes.c", "-Wl,--section-start=.far=0x10000000")
SIGNED = ("-mbranch-protection=standard", "-march=armv8.3-a")
BUILDS = {
    "gcc": (GCC, *C),
    "gcc-static": (GCC, *C, "-static"),
    "gcc-signed": (GCC, *C, *SIGNED, "-no-pie", "-Wl,-z,pac-plt"),
    "gcc-far": (GCC, *FAR),
    "g++": (GXX, "shapes.cpp"),
    "clang": ("clang-22", *C),
    "clang-signed": ("clang-22", *C, *SIGNED, "-Wl,-z,pac-plt"),
    "clang-far": ("clang-22", *FAR),
    "clang-far-fixed": ("clang-22", *FAR, "-no-pie"),
}


@pytest.mark.parametrize("name", BUILDS)
def test_bolt_profiles_equal_perf2bolts(name):
    trace = Trace(build("app", *BUILDS[name], "-Wl,--emit-relocs"))
    trace.write_script("script")
    trace.write_preagg("trace")
    perf2bolt("app", "--pa", "-p", "trace", "-o", "oracle.fdata")
    convert("app", "-p", "script")
    mine, expected = counts("out.fdata"), counts("oracle.fdata")
    assert len(expected) > 20
    assert (mine - expected, expected - mine) == ({}, {})
    assert summary_of("app", "-p", "script")["binaries"][0]["dropped"] == {}

    run(CONVERT, "app", "-p", "script", "-o", "out.preagg")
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


@pytest.mark.parametrize("flags", [LINES, PROBES, LINES + SIGNED], ids="".join)
@pytest.mark.parametrize("program", ["callers.c", "shapes.cpp"])
def test_sample_profiles_equal_llvm_profgens(program, flags):
    app = build("app", "clang-22" if program.endswith(".c") else "clang++-22", program, *flags)
    Trace(app, limit=900_000).write_script("script")
    mine, expected = (
        {place: rest for place, rest in found.items() if found[place[:1]] != "0:0"}
        for found in (facts(tool(app, "--perfscript=script")) for tool in (ours, theirs)))
    assert len(mine) > 15 and mine == expected
