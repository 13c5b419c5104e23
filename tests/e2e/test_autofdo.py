"""AutoFDO profiles: what each GCC makes of them, and how they compare with create_gcov's."""
import re
from pathlib import Path

import pytest

import compiling
from autofdo import Profile, calls_counted, gcc
from converting import CONVERT, refusal
from harness import PROGRAMS, RECORD, build, run


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def ours(path):
    """Counts by (function, line, inlined function, line, ..., and perhaps a call's target)."""
    return {tuple(step if isinstance(step, str) else step[0] for step in place): count
            for place, count in Profile(path).counts.items()}


def theirs(path):
    """The same, with discriminators folded as GCC 12 needs."""
    found, place = {}, []
    for line in run("dump_gcov", path, "-gcov_version=2").stdout.splitlines():
        depth = len(line) - len(line.lstrip())
        if not depth:
            place = [line.split()[0]]
            continue
        position, first, *rest = line.split()
        place[depth - 1:] = [int(re.match(r"\d+", position)[0])]
        if not first.isdigit():
            place.append(first)
            continue
        found[*place, ] = max(found.get((*place, ), 0), int(first))
        for target, count in (word.split(":") for word in rest):
            found[*place, target] = int(count)
    return found


def test_counts_equal_create_gcovs():
    # It reads no DWARF 5, and wants the code at the file's start.
    app = build("app", "callers.c", "-gdwarf-4", "-no-pie", "-Wl,-z,noseparate-code")
    compiling.record(app, depth=1000)
    run(CONVERT, "-p", "perf.data", "--format=gcc", "-o", "app.afdo", app)
    run("create_gcov", f"--binary={app}", "--profile=perf.data", "--gcov=theirs", "-gcov_version=2")
    own, peer = ({place: count for place, count in counts.items() if count}
                 for counts in (ours("app.afdo"), theirs("theirs")))
    # A stack that starts at the indirect call has no run before it, and we count it for the line.
    peer["main", 4] = max(peer["main", 4], peer["main", 4, "left"] + peer["main", 4, "right"])
    assert own.items() <= peer.items() and {("left", 2, "inlined", 2),
                                            ("main", 4, "left")} <= {*own}
    # We leave out the targets of direct calls, which GCC would take for an indirect call's.
    assert all(isinstance(place[-1], str) and place[:2] != ("main", 4)
               for place in peer.keys() - own)


@pytest.mark.parametrize("version", [slow(13), slow(14), slow(15), slow(16)])
def test_gcc_tells_apart_the_blocks_of_a_line(version):
    compiling.record("--format=gcc", build("app", "one_line.c", "-g", compiler=gcc(version)))
    calls = calls_counted(gcc(version), "p2b-out/app.afdo", PROGRAMS / "one_line.c")
    for function in ("choose", "choose_inlined"):
        assert calls[function]["often"] > 20 * calls[function]["rare"], calls


@pytest.mark.parametrize("builder, reader", [
    slow(12, 11), slow(12, 14), slow(12, 16), slow(14, 12), slow(14, 15), slow(15, 16),
    slow(16, 12), slow(16, 13)])
def test_another_gcc_takes_no_hot_block_for_dead(builder, reader):
    compiling.record("--format=gcc", f"--gcc-version={reader}",
                     build("app", "one_line.c", "-g", compiler=gcc(builder)))
    calls = calls_counted(gcc(reader), "p2b-out/app.afdo", PROGRAMS / "one_line.c")
    for function in ("choose", "choose_inlined"):
        assert calls[function]["often"] > calls[function]["rare"] / 4 >= 0, calls


@pytest.mark.parametrize("version", [slow(11), 12, slow(13), slow(14), slow(15), slow(16)])
def test_gcc_finds_clones_coroutines_and_parallel_regions(version):
    flags, compiler = ("-std=c++20", "-fopenmp"), gcc(version, "g++")
    compiling.record("--format=gcc", build("app", "suffixes.cpp", "-g", *flags, compiler=compiler))
    calls = calls_counted(compiler, "p2b-out/app.afdo", *flags, PROGRAMS / "suffixes.cpp")
    # GCC 16 discards the counts of target_clones, under the clone's name and the original's.
    clones = ["for_each_cpu.sse4_2"] if version < 16 else []
    for part in ("Frame.actor", "specialised", "parallel._omp_fn", *clones):
        counts = next(counts for function, counts in calls.items() if part in function)
        assert counts["often"] > 20 * counts["rare"], (part, calls)


@pytest.mark.slow
def test_gcc_16_gets_the_iterations_of_a_vectorised_loop():
    compiling.record("--format=gcc", build("app", "one_line.c", "-g", "-O3", compiler=gcc(16)),
                     depth=5000)
    profile = Profile("p2b-out/app.afdo")
    vector, scalar = (max(profile.blocks(name, 3).values()) for name in ("vectorised", "choose"))
    assert 0.7 < vector / scalar < 1.4


def claiming(version, app):
    """A copy of GCC 12's output that says that another version built it."""
    built = run("gcc-12", "-dumpfullversion").stdout.strip()
    copy = Path(f"{version}/app")
    copy.parent.mkdir()
    copy.write_bytes(app.read_bytes().replace(f" {built} -".encode(),
                                              f" {version}{built[2:]} -".encode()))
    return copy


def test_the_profile_is_for_the_gcc_that_built_it_or_that_is_named():
    def convert(binary, *options):
        run(CONVERT, "-p", "perf.data", "--format=gcc", "-o", "out", *options, binary)
        return Profile("out")

    app = build("app", "one_line.c", "-g", compiler="gcc-12")
    compiling.record("--format=gcc", "--gcc-version=16", app)
    assert Profile("p2b-out/app.afdo").version == 3
    folded = convert(app)
    (block, hottest), = folded.blocks("choose", 3).items()
    assert (folded.version, block) == (2, 0)
    for version, file_version in ((13, 2), (15, 2), (16, 3), (17, 3)):
        copy = claiming(version, app)
        own, other = convert(copy), convert(app, f"--gcc-version={version}.1.0")
        assert own.version == other.version == file_version
        blocks = own.blocks("choose", 3).values()
        assert max(blocks) == hottest > 20 * min(blocks)
        assert other.blocks("choose", 3) == dict.fromkeys(range(16), hottest)
        assert convert(copy, "--gcc-version=12").counts == folded.counts
    lines = sorted(own.counts.values())
    assert own.summary[:2] == [sum(lines), lines[-1]]
    for share, smallest, number in own.cutoffs:
        assert lines[-number] == smallest and sum(lines[-number:]) >= share / 1e6 * sum(lines)
        assert sum(count for count in lines if count > smallest) < share / 1e6 * sum(lines)
    old = convert(claiming(11, app))
    assert (old.version, old.counts) == (1, folded.counts)


@pytest.mark.parametrize("value", ["", "3", "gcc-14", "14x", "-14", "1400"])
def test_a_bad_gcc_version(value):
    assert "-dumpversion" in refusal("-p", "perf.data", "-o", "out", f"--gcc-version={value}")
    assert "-dumpversion" in run(RECORD, f"--gcc-version={value}", "true", status=125).stderr


@pytest.mark.parametrize("version", [12, slow(13), slow(14), slow(15), slow(16)])
def test_a_function_that_gcc_split_has_its_counts_where_it_is_inlined(version):
    app = build("app", "split.c", "-g", compiler=gcc(version))
    assert "guarded.part" in run("nm", app).stdout
    compiling.record("--format=gcc", app)
    calls = calls_counted(gcc(version), "p2b-out/app.afdo", PROGRAMS / "split.c")
    assert calls["caller"]["often"] > 20 * calls["caller"]["rare"], calls
