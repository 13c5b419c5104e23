"""The same branch stacks go to p2b and to llvm-profgen."""
import functools
import re
from pathlib import Path

import pytest

import perf_data
from compiling import (LINES, PROBES, PROFGEN, WITHOUT_PREINLINER, build, facts, ours, overlap,
                       record, theirs)
from harness import run

THIN_LTO = ("-flto=thin", "-fuse-ld=lld")
FLOW_SENSITIVE = ("-mllvm", "-enable-fs-discriminator")
C, CPP = "callers.c", "templates.cpp"
FRAMES = ("-fno-omit-frame-pointer",)
CHAINED_LINES, CHAINED_PROBES = LINES + FRAMES, PROBES + FRAMES
MAIN_BUILDS = [
    (C, CHAINED_LINES), (C, CHAINED_PROBES),
    (C, CHAINED_LINES + THIN_LTO), (C, CHAINED_PROBES + THIN_LTO),
    (CPP, CHAINED_LINES),
    *(pytest.param(CPP, flags, marks=pytest.mark.slow)
      for flags in (CHAINED_PROBES, CHAINED_LINES + THIN_LTO, CHAINED_PROBES + THIN_LTO))]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Each build is made once, as the templates take long."""
    return functools.cache(lambda program, flags: build(
        tmp_path_factory.mktemp("built") / "app", program, *flags))


def assert_equal(first, second):
    """But for functions that have nothing other than zeros."""
    mine, expected = ({place: rest for place, rest in found.items() if found[place[:1]] != "0:0"}
                      for found in map(facts, (first, second)))
    assert len(mine) > 20 and mine == expected


@pytest.mark.parametrize("program, flags", [
    *MAIN_BUILDS, (C, LINES + ("-gdwarf-4", "-no-pie")),
    (C, ("-gline-tables-only", LINES[1], "-gz")),
    (C, LINES + ("-gsplit-dwarf",)), (C, LINES + ("-gsplit-dwarf", "-gdwarf-4")),
    (C, LINES + ("-gdwarf64",)), (C, LINES + ("-fbasic-block-sections=all", "-fuse-ld=lld")),
    pytest.param(CPP, LINES + FLOW_SENSITIVE, marks=pytest.mark.slow)], ids="".join)
def test_every_count_is_equal(built, program, flags):
    app = built(program, flags)
    record(app)
    assert_equal(ours(app, "--perfdata=perf.data"), theirs(app, "--perfdata=perf.data"))


@pytest.mark.parametrize("program, flags", MAIN_BUILDS, ids="".join)
def test_contexts_overlap(built, program, flags):
    app = built(program, flags)
    # The tools differ on an odd stack, which must not be a percent of them all.
    record("--call-graph", app, *[5000][:program == CPP], depth=32)
    Path("script").write_text(perf_data.script_with_chains(Path("perf.data")))
    profile = ours(app, "--perfscript=script", *WITHOUT_PREINLINER)
    assert profile.read_text().count(" @ ") > 10
    assert overlap(profile, theirs(app, "--perfscript=script", *WITHOUT_PREINLINER)) >= 99


@pytest.mark.parametrize("base", ["--use-offset=1", "--use-offset=0",
                                  "--use-first-loadable-segment-as-base"])
def test_unsymbolized_profiles_go_both_ways(base):
    app = build("app", C, *LINES, "-no-pie")
    record(app)
    words = ("--perfdata=perf.data", "--skip-symbolization", base)
    assert ours(app, *words).read_text() == theirs(app, *words).rename("ranges").read_text()
    words = ("--unsymbolized-profile=ranges", base)
    assert_equal(ours(app, *words), theirs(app, *words))


def test_the_other_options_do_what_they_do_there():
    app = build("app", C, *PROBES, "-Wl,--build-id")
    record(app)
    words = ("--perfdata=perf.data", "--use-dwarf-correlation")
    assert_equal(ours(app, *words), theirs(app, *words))
    words = (f"--binary={app}", "--perfdata=perf.data", "-o", "out", "--show-density",
             "--show-mmap-events")
    said, expected = (run(tool, *words).stdout.splitlines()
                      for tool in (PROFGEN, "llvm-profgen-22"))
    assert len(expected) >= 2 and set(expected) <= set(said)


def test_the_listing_has_the_same_positions(built):
    app = built(CPP, CHAINED_LINES)
    words = (f"--binary={app}", "--show-disassembly-only", "--show-source-locations",
             "--show-canonical-fname")
    listed, expected = (
        dict(re.findall(r"^ *(\w+):\t.*?\s(_Z\w+:\d.*|main:\d.*)$", run(*tool, *words).stdout,
                        re.M))
        for tool in ([PROFGEN], ["llvm-profgen-22", "--perfscript=/dev/null", "-o", "/dev/null"]))
    # LLVM lists a lock prefix by itself, on a line with no position.
    assert len(expected) > 10000 and len(listed) < len(expected) + 20
    assert {address: listed.get(address, listed.get(f"{int(address, 16) - 1:x}"))
            for address in expected} == expected
