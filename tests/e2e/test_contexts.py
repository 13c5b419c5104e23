"""Context-sensitive profiles, against what the program can do; and addresses that llvm-profgen gets
wrong."""
import collections
import re
from pathlib import Path

import pytest

import compiling
import harness
import perf_data
from compiling import LINES, PROFGEN, build, count_at, facts, ours
from converting import CONVERT
from harness import run

EVERY_CONTEXT = ("--csspgo-preinliner=0", "--csprof-merge-cold-context=0")


def contexts(path):
    """By context without its lines: the counts of lines 4 and 6."""
    profile, found = facts(path), {}
    for (context,) in (place for place in profile if len(place) == 1):
        names = re.sub(r":[\d.]+| @|[][]", "", context)
        before = found.get(names, (0, 0))
        found[names] = (before[0] + count_at(profile, context, "4"),
                        before[1] + count_at(profile, context, "6"))
    return found


def assert_true_to_callers(found):
    for names, (as_left, as_right) in found.items():
        if names.endswith(" work"):
            assert names.split()[-2] == "inlined"
            assert not (as_right if "left" in names else as_left), names


@pytest.mark.parametrize("depth", [2, 50, 20000])
@pytest.mark.parametrize("flags", [(), ("-static",), ("-fuse-ld=lld", "-fno-omit-frame-pointer")],
                         ids="".join)
def test_look_ahead_knows_every_caller(flags, depth):
    app = build("app", "callers.c", *LINES, "-DENDS_IN_LIBRARY", *flags)
    expected = {
        # `hop` leaves by a tail call, and recursion adds one frame however deep it goes.
        "main left inlined work", "main right inlined work", "main recurse right inlined work",
        "main recurse recurse right inlined work",
        # qsort calls it, and llvm-profgen would have `sort` do so.
        "compare"}
    # The rarest is in about one shallow window of a hundred, and a run may have only twenty.
    for _ in range(100):
        harness.record("--source=lookahead", "--overhead=100", f"--depth={depth}", "--call-graph",
                       "--append", app)
        found = contexts(ours(app, "-p", "p2b-out", *EVERY_CONTEXT))
        if expected <= found.keys():
            break
    assert_true_to_callers(found)
    assert {names for names in found if names.endswith(("work", "compare"))} == expected


def drop_frames(script, keep):
    def edit(chain):
        return "".join(keep(chain[0].splitlines(keepends=True)))
    return re.sub(r"(?:^\t.*\n)+", edit, script, flags=re.M)


@pytest.fixture(scope="module")
def chained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chained")
    app = build(folder / "app", "callers.c", *LINES, "-Wl,--build-id")
    compiling.record("--call-graph", "--format=llvm", app, depth=64, cwd=folder,
                     directory=folder / "p2b-out")
    return app, perf_data.script_with_chains(folder / "perf.data")


def test_a_caller_that_frame_pointers_skip_is_restored(chained):
    app, script = chained
    Path("script").write_text(drop_frames(script, lambda frames: frames[:1] + frames[2:]))
    Path("whole").write_text(script)
    found, expected = (contexts(ours(app, f"--ps={name}", *EVERY_CONTEXT))
                       for name in ("script", "whole"))
    assert_true_to_callers(found)
    assert found["main left inlined work"] == expected["main left inlined work"]


def test_chains_that_do_not_fit_give_a_flat_profile_and_a_warning(chained):
    app, script = chained
    Path("script").write_text(drop_frames(script, lambda frames: ["\t1234\n"] + frames[1:]))
    done = run(PROFGEN, "-q", "--binary", app, "--ps=script", "--format=text", "-o", "-")
    assert "has no contexts" in done.stderr
    assert done.stdout == ours(app, "--ps=script", "--ignore-stack-samples").read_text()


def test_a_count_repeats_the_sample_after_it(chained):
    # Even one that is a pid too.
    app, script = chained[0], re.sub(r"MMAP2 \d+/\d+", "MMAP2 3/3", chained[1])
    for text, start in ((script, r"^(?:\t.*\n)+ 0x.*\n"),
                        (drop_frames(script, lambda _: []), r"^ 0x.*\n")):
        Path("thrice").write_text(re.sub(start, lambda sample: sample[0] * 3, text, flags=re.M))
        Path("counted").write_text(re.sub(start, lambda sample: f"3\n{sample[0]}0\n{sample[0]}",
                                          text, flags=re.M))
        assert ours(app, "--ps=counted").read_text() == ours(app, "--ps=thrice").read_text()


def test_contexts_are_stored_and_added(chained):
    app, stored = chained[0], chained[0].parent / "p2b-out"
    assert ours(app, "-p", stored).read_text() == (stored / "app.prof").read_text()
    run(CONVERT, "-p", stored, "-p", app.parent / "perf.data", "-o", "one.p2b")
    run(CONVERT, "-p", app.parent / "perf.data", "-p", stored, "-o", "other.p2b")
    assert Path("one.p2b").read_bytes() == Path("other.p2b").read_bytes()
    once = contexts(ours(app, "-p", stored, *EVERY_CONTEXT))["main left inlined work"][0]
    run(CONVERT, "-p", stored, "-p", stored, "-o", "twice.p2b")
    assert contexts(ours(app, "-p", "twice.p2b",
                         *EVERY_CONTEXT))["main left inlined work"][0] == 2 * once
    run(CONVERT, "-p", stored, "-o", "again.p2b")
    assert Path("again.p2b").read_bytes() == (stored / "profile.p2b").read_bytes()


def test_a_run_without_chains_is_not_lost_among_contexts(chained):
    app = chained[0]
    compiling.record("--call-graph", app)
    output = compiling.record("--format=llvm", "--append", app)
    assert "only some of its runs" in output.stderr and ("work",) in facts("p2b-out/app.prof")


def counts_by_line(path):
    """Of `work` and `compare`, wherever they are inlined, less the copies in their own records."""
    profile, sums = facts(path), collections.Counter()
    for place in profile:
        copied = any(int(profile.get((*place[:depth], "!Attributes"), 0)) & 4
                     for depth in range(len(place)))
        function = re.split(r"[][ ]", place[-2].strip("]"))[-1] if len(place) > 1 else ""
        if function in ("work", "compare") and place[-1][0].isdigit() and not copied:
            sums[function, place[-1]] += count_at(profile, *place)
    return sums


@pytest.mark.parametrize("flags", [LINES, compiling.PROBES], ids="".join)
def test_the_preinliner_keeps_every_count_and_clang_follows_it(flags):
    app = build("app", "callers.c", *flags, "-DOUTLINED=__attribute__((weak))")
    compiling.record("--call-graph", app, depth=64)
    expected = counts_by_line(ours(app, "-p", "perf.data", *EVERY_CONTEXT))
    assert len(expected) > 3
    assert counts_by_line(ours(app, "-p", "perf.data", "--gen-cs-nested-profile=0")) == expected
    assert counts_by_line(ours(app, "-p", "perf.data")) == expected
    # A file that cannot inline it still learns that it is hot.
    profile = facts("ours.prof")
    assert sum(count_at(profile, *place) for place in profile
               if len(place) == 2 and place[0] == "work" and place[1][0].isdigit()) == sum(
                   count for (function, _), count in expected.items() if function == "work")
    remarks = run("clang-22", "-O2", *flags, "-DOUTLINED=", "-fprofile-sample-use=ours.prof",
                  "-Rpass=sample-profile-inline", "-c", harness.PROGRAMS / "callers.c").stderr
    # How far up it goes depends on the counts.
    assert re.search(r"'work' inlined into '\w+'.*preinliner", remarks), remarks


def hot_functions(path):
    return {place[0] for place, rest in facts(path).items()
            if len(place) == 1 and int(rest.split(":")[0]) > 1000}


def test_processes_at_different_addresses_and_forked_children():
    app = harness.build("family", "family.c", "-g")
    compiling.record("sh", "-c", f"{app} workers & {app} thread; wait")
    assert {"in_worker", "in_thread"} <= hot_functions(ours(app, "-p", "perf.data"))


def test_several_executable_segments():
    app = harness.build_hot("app", "far_away", "-g", '-DPLACEMENT=__attribute__((section(".far")))',
                            "-Wl,--section-start=.far=0x900000")
    compiling.record(app)
    assert hot_functions(ours(app, "-p", "perf.data")) == {"far_away"}


def test_a_segment_in_pieces_and_a_second_load_elsewhere(chained):
    app, script = chained
    Path("once").write_text(script)
    line = re.search(rf".*\[0x(\w+)\(0x(\w+)\) @ 0x(\w+) .* {app}\n", script)
    start, size, offset = (int(field, 16) for field in line.groups())
    pieces = "".join(
        line[0].replace(f"{start:#x}({size:#x}) @ {offset:#x}",
                        f"{start + at:#x}(0x100) @ {offset + at:#x}")
        for at in range(0, size, 0x100))
    moved = re.sub(rf"(?<=[x ]){start >> 32:x}(?=\w{{8}}\b)", "1234",
                   script.replace(line[0], pieces))
    Path("twice").write_text(script + moved)
    once, twice = (contexts(ours(app, f"--ps={name}", *EVERY_CONTEXT))
                   for name in ("once", "twice"))
    assert once["main left inlined work"][0] > 0
    assert twice == {names: (2 * a, 2 * b) for names, (a, b) in once.items()}
