"""One single-stepped trace goes to us and to perf2bolt; the profiles must be equal."""
import collections
import re
import shutil
from pathlib import Path

import pytest

import converting
from converting import counts as edges
from harness import BUILD, Output, build, give_up, run

C = ["shapes.c", "shapes_twin.c"]
LLD = "-fuse-ld=lld"
BUILDS = {
    "gcc": ("gcc", C),
    "gcc-fixed": ("gcc", [*C, "-no-pie", "-fno-pie"]),
    "gcc-O0-ibt": ("gcc", [*C, "-O0", "-fcf-protection", "-Wl,-z,ibtplt"]),
    "gcc-static": ("gcc", [*C, "-static"]),
    "clang": ("clang-22", [*C, LLD]),
    "g++": ("g++", ["shapes.cpp"]),
    "g++-static": ("g++", ["shapes.cpp", "-static"]),
    "clang++": ("clang++-22", ["shapes.cpp", LLD]),
}


def write_oracle_input(app, trace, path):
    """Turns the trace into BOLT's T records, by the load bias and with none of our code."""
    spans = [[int(end, 16) for end in line.split()[0].split("-")]
             for line in trace.splitlines() if line.endswith(str(app))]
    low, high = spans[0][0], spans[-1][1]
    bias = low - int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", app).stdout)[1], 16)
    records = collections.Counter()
    for line in trace.splitlines():
        if line.startswith("stack "):
            ends = [int(end, 16) for end in re.findall(r"\w+", line)[1:]]
            linked = [f"{end - bias:x}" if low <= end < high else "0" for end in ends]
            linked.append("ffffffffffffffff")
            records.update(tuple(linked[i:i + 3]) for i in range(0, len(ends), 2))
    Path(path).write_text("".join(f"T {' '.join(key)} {count}\n" for key, count in records.items()
                                  if key[:2] != ("0", "0")))


def trace(name, directory, strip=False):
    compiler, arguments = BUILDS[name]
    app = build(directory / "app", *arguments, "-Wl,--emit-relocs", compiler=compiler)
    run("objcopy", "--redefine-sym", r"odd_name=odd name\x", *(["-S"] if strip else []), app)
    steps = run(BUILD / "trace_steps", directory / "ours", app).stdout
    write_oracle_input(app, steps, directory / "trace")
    return app


def perf2bolt(app, preagg, *flags, version=22):
    return converting.perf2bolt(app, "--pa", "-p", preagg, "-o", "oracle.fdata", *flags,
                                version=version)


@pytest.fixture(scope="module", params=BUILDS)
def app(request, tmp_path_factory):
    return trace(request.param, tmp_path_factory.mktemp("trace"))


def test_fdata_equals_perf2bolts(app):
    perf2bolt(app, app.parent / "trace")
    ours, theirs = edges(app.parent / "ours/app.fdata"), edges("oracle.fdata")
    assert len(theirs) > 50
    assert (ours - theirs, theirs - ours) == ({}, {})
    assert Output(app.parent / "ours").binaries["app"]["dropped"] == {}


# In the other builds BOLT leaves out functions that it cannot optimise, which we cannot know.
@pytest.mark.parametrize("name", ["gcc", "clang", "g++", "clang++"])
def test_density_equals_perf2bolts(tmp_path, name):
    log = perf2bolt(trace(name, tmp_path), "trace", "--show-density").stdout
    density = float(re.search(r"density >= ([\d.]+)", log)[1])
    assert Output("ours").binaries["app"]["density"] == pytest.approx(density, abs=0.051)


def test_bolt_finds_nothing_stale(app):
    log = run("llvm-bolt-22", app, "-data", app.parent / "ours/app.fdata", "-o", "app.bolt",
              "-reorder-blocks=ext-tsp", "--report-stale")
    assert "have non-empty execution profile" in log.stdout
    assert "stale" not in log.stdout + log.stderr


def test_preagg_holds_the_same_profile(app):
    perf2bolt(app, app.parent / "ours/app.preagg")
    ours, theirs = edges(app.parent / "ours/app.fdata"), edges("oracle.fdata")
    assert (ours - theirs, theirs - ours) == ({}, {})


def test_the_traces_reach_the_hard_cases(tmp_path):
    text = Path(trace("gcc", tmp_path).parent, "ours/app.fdata").read_text()
    for name in ("helper/1", "helper/2", "with_cold_part.cold/1", r"odd\ name\\x", "qsort@PLT"):
        assert f" {name} " in text
    assert ".cold/1 " in Path(trace("g++", tmp_path).parent, "ours/app.fdata").read_text()


def test_stripped_binary(tmp_path):
    perf2bolt(trace("gcc", tmp_path, strip=True), "trace", "--allow-stripped")
    ours, theirs = edges("ours/app.fdata"), edges("oracle.fdata")
    assert (ours - theirs, theirs - ours) == ({}, {})


@pytest.mark.parametrize("version", [15, 16, 19])
def test_older_bolts_read_preagg(tmp_path, version):
    if not shutil.which(f"perf2bolt-{version}"):
        give_up(f"BOLT {version} is not installed")
    perf2bolt(trace("gcc", tmp_path), "ours/app.preagg", version=version)
    inside = {edge: count for edge, count in edges("ours/app.fdata").items()
              if edge.count(" with_jump_table/1 ") == 2}
    assert len(inside) > 5 and inside.items() <= edges("oracle.fdata").items()
