"""pprof's format, as Go's compiler and pprof itself read it."""
import os
import re
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, refusal
from harness import PROGRAMS, ROOT, build, from_conda_forge, record, run

QUICK = ("--source=lookahead", "--overhead=100", "--format=pprof")


@pytest.fixture(scope="module")
def go():
    """Debian's Go is older than -pgo."""
    program = from_conda_forge("go", "go-nocgo", "bin/go")
    environment = {**os.environ, "GOCACHE": str(ROOT / "build/go-cache"), "CGO_ENABLED": "0",
                   "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    return lambda *words: run(program, *words, env=environment)


@pytest.fixture
def go_app(go):
    shutil.copy(PROGRAMS / "weighing.go", "main.go")
    go("build", "-o", "app", "main.go")
    return Path("app").absolute()


def decisions(go, profile):
    """What the compiler does in our package for the profile's sake."""
    # Building the runtime again with each profile would take long.
    Path("imports").write_text(go("list", "-export", "-deps", "-f",
                                  "{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}",
                                  "fmt", "os", "runtime/pprof").stdout)

    def diagnostics(*flags):
        said = go("tool", "compile", "-p=main", "-importcfg=imports", "-m", *flags,
                  "main.go").stdout
        return set(re.findall(r"main.go:(\d+):\d+: (inlining call to \S+|PGO devirt.*)", said))
    return {(int(line), text)
            for line, text in diagnostics(f"-pgoprofile={profile}") - diagnostics()}


def line_of(text, occurrence=0):
    lines = Path("main.go").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if text in line][occurrence]


@pytest.mark.parametrize("source", ["lookahead", "ip"])
def test_go_decides_as_with_its_own_profile(go, go_app, source):
    run(go_app, "own.pprof")
    said = record(f"--source={source}", "--format=pprof", go_app).stderr
    assert f"go build -pgo={Path('p2b-out/app.pprof').absolute()}" in said
    ours, theirs = decisions(go, "p2b-out/app.pprof"), decisions(go, "own.pprof")
    if source == "ip":
        # Plain samples do not show the targets of indirect calls.
        theirs = {each for each in theirs if each[0] != line_of(".area(sum)")}
    assert ours == theirs
    stacks = {stack: count for stack, count in traces("p2b-out/app.pprof").items()
              if "main.nested" in stack}
    assert sum(count for stack, count in stacks.items()
               if "main.work" in stack) > 0.9 * sum(stacks.values())
    assert (line_of("sum = often"), "inlining call to often") in ours
    assert source == "ip" or any(text.endswith(" to square.area") for _, text in ours)
    assert (line_of("return nested"), "inlining call to nested") in ours
    assert not {line_of("sum = seldom"), line_of("sum = often", 1)} & {line for line, _ in ours}


@pytest.mark.slow
def test_go_builds_with_the_advised_command(go, go_app):
    record(*QUICK, go_app)
    go("build", f"-pgo={Path('p2b-out/app.pprof').absolute()}", "-o", "faster", "main.go")
    assert run("./faster").stdout == run(go_app).stdout
    assert "-pgo=" in go("version", "-m", "faster").stdout


@pytest.mark.parametrize("flag, complaint", [("-w", "no readable DWARF"), ("-s", "-ldflags=-s")])
def test_go_without_its_tables_is_refused(go, go_app, flag, complaint):
    go("build", f"-ldflags={flag}", "-o", "app", "main.go")
    assert complaint in record(*QUICK, go_app, status=125).stderr


def test_a_go_without_first_lines_is_refused():
    run("go", "build", "-o", "app", PROGRAMS / "primes.go",
        env={**os.environ, "GOCACHE": str(ROOT / "build/go-cache")})
    assert "Go 1.20 or later" in record(*QUICK, "./app", status=125).stderr


def traces(profile):
    """The count of each stack of names, innermost first."""
    text = run("go", "tool", "pprof", "-traces", "-sample_index=samples", profile).stdout
    found = {}
    for trace in text.split("-----------+")[1:-1]:
        count, *names = trace.partition("\n")[2].replace(" (inline)", "").split()
        found[*names, ] = found.get((*names, ), 0) + int(count)
    return found


@pytest.mark.parametrize("options", [(), ("--call-graph",)])
def test_pprof_shows_callers_and_inlined_frames(options):
    said = record(*QUICK, *options, build("app", "callers.c", "-g")).stderr
    assert "go tool pprof" in said
    stacks = traces("p2b-out/app.pprof")
    assert any(stack[:3] == ("inlined", "left", "main") for stack in stacks), stacks
    assert any(len(stack) > 2 and stack[-1] == "main" and "inlined" not in stack
               for stack in stacks) == bool(options), stacks
    listing = run("go", "tool", "pprof", "-list=^left$", "p2b-out/app.pprof").stdout
    assert "callers.c" in listing and "inlined(" in listing


def test_plain_samples_keep_their_number_and_their_time(hot):
    row = record("--source=ip", "--format=pprof", hot, 300).binaries["hot"]
    stacks = traces("p2b-out/hot.pprof")
    assert sum(stacks.values()) == row["samples"] - sum(row["dropped"].values())
    top = run("go", "tool", "pprof", "-top", "-unit=ms", "p2b-out/hot.pprof").stdout
    assert 200 < float(re.search(r"([\d.]+)ms .* hot_function", top)[1]) < 400


def test_pprof_demangles_and_needs_no_debug_information(recorded):
    record(*QUICK, build("app", "templates.cpp", "-g", compiler="g++"))
    top = run("go", "tool", "pprof", "-top", "p2b-out/app.pprof").stdout
    assert "std::" in top and "_ZN" not in top
    run("objcopy", "--strip-debug", recorded.app, "bare")
    run(CONVERT, "-p", recorded.data, "--format=pprof", "-o", "bare.pprof", "bare")
    assert any(stack[0] == "classify" for stack in traces("bare.pprof"))
    assert "merged into .fdata only" in refusal("-p", recorded.directory / "app.fdata",
                                                "--format=pprof", "-o", "x", recorded.app)
