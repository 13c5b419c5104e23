"""Profiles for compilers: that the compilers take them, and that what cannot work is refused."""
import re
import shutil
import struct
from pathlib import Path

import pytest

import compiling
import harness
from compiling import LINES, PROBES, PROFGEN, build, count_at, facts, ours
from converting import CONVERT, refusal
from harness import BUILD, PROGRAMS, RECORD, run


def suggested_flags(output):
    return output.stderr.partition("these:\n")[2].splitlines()[0].split()[1:]


def entry_counts(flags):
    """By function, as clang has them after it has read the profile."""
    code = run("clang-22", "-O2", *flags, "-S", "-emit-llvm", "-o", "-",
               PROGRAMS / "callers.c").stdout
    counts = dict(re.findall(r'^(!\d+) = !\{!"function_entry_count", i64 (-?\d+)', code, re.M))
    return {name: int(counts[tag])
            for name, tag in re.findall(r"^define .*?@(\w+)\(.* !prof (!\d+)", code, re.M)}


@pytest.mark.parametrize("contexts", [(), ("--call-graph",)])
@pytest.mark.parametrize("flags", [LINES, PROBES], ids="".join)
def test_clang_takes_the_profile(flags, contexts):
    app = build("app", "callers.c", *flags)
    output = compiling.record("--format=llvm", *contexts, app)
    assert ("!Attributes" in Path("p2b-out/app.prof").read_text()) == bool(contexts)
    counts = entry_counts([*flags[:1], *suggested_flags(output), "-Werror"])
    assert counts["work"] > counts["sort"] > 10


def test_plain_samples_give_a_profile():
    app = build("app", "callers.c", *LINES)
    output = harness.record("--source=ip", "--format=llvm", app, 30000, 5000)
    profile = facts("p2b-out/app.prof")
    assert next(iter(profile)) == ("work",)
    assert count_at(profile, "work", "6") > 10 * count_at(profile, "sort", "4")
    assert entry_counts(["-g", *suggested_flags(output), "-Werror"])["work"] > 0


@pytest.mark.parametrize("flags, contexts", [
    (LINES, ()), (PROBES, ("--call-graph",)), pytest.param(PROBES, (), marks=pytest.mark.slow),
    pytest.param(LINES, ("--call-graph",), marks=pytest.mark.slow)])
def test_clang_finds_clones_and_coroutines(flags, contexts):
    flags = (*flags, "-std=c++20", "-Wno-unknown-pragmas")
    compiling.record("--format=llvm", *contexts, build("app", "suffixes.cpp", *flags))
    remarks = run("clang++-22", "-O2", *flags, "-fprofile-sample-use=p2b-out/app.prof", "-c",
                  "-Rpass-analysis=sample-profile", PROGRAMS / "suffixes.cpp").stderr
    applied = {int(line) for line in re.findall(r"cpp:(\d+):.*Applied [1-9]\d", remarks)}
    source = (PROGRAMS / "suffixes.cpp").read_text().splitlines()
    hot = {number for number, line in enumerate(source, 1) if line.strip() == "often();"}
    assert len(hot) == 4 and hot <= applied
    # Resuming it is no call of the function that starts it.
    if not contexts:
        assert not re.search(r"^ .* _Z9coroutinei:\d\d", Path("p2b-out/app.prof").read_text(), re.M)


def test_rustc_takes_the_profile():
    source = PROGRAMS / "collatz.rs"
    run("/usr/bin/rustc", "-O", "-g", source, "-o", "app")
    compiling.record("--format=llvm", "./app")
    own, peer = facts("p2b-out/app.prof"), facts(compiling.theirs("app", "--perfdata=perf.data"))
    # For a call from libc, as at exit, it writes a function that never ran as the caller.
    assert own.keys() == {place for place in peer if place[:1] in own or peer[place[:1]] != "0:0"}
    run("env", "RUSTC_BOOTSTRAP=1", "/usr/bin/rustc", "-O", "-g",
        "-Zprofile-sample-use=p2b-out/app.prof",
        "--emit=llvm-ir", source, "-o", "app.ll")
    assert re.search(r'"function_entry_count", i64 [1-9]\d', Path("app.ll").read_text())


@pytest.mark.parametrize("flags", [
    (), pytest.param(("-Csymbol-mangling-version=v0",), marks=pytest.mark.slow)])
def test_names_that_rustc_cannot_find_are_pointed_out(flags):
    rustc = ("env", "RUSTC_BOOTSTRAP=1", "/usr/bin/rustc", "-O", "-g", *flags,
             PROGRAMS / "trait_method.rs")
    run(*rustc, "-o", "app")
    said = compiling.record("--format=llvm", "./app").stderr
    run(*rustc, "-Zprofile-sample-use=p2b-out/app.prof", "--emit=llvm-ir", "-o", "app.ll")
    is_found = re.search(r'"function_entry_count", i64 [1-9]\d', Path("app.ll").read_text())
    assert bool(is_found) == bool(flags) == ("mangling-version=v0" not in said)


def test_gcc_takes_the_profile():
    app = harness.build("app", "callers.c", "-g")
    output = compiling.record("--format=gcc", app)
    run("gcc", "-O2", "-g", *suggested_flags(output), "-fdump-ipa-afdo-details-blocks=dump", "-c",
        PROGRAMS / "callers.c")
    dump = Path("dump").read_text()
    blocks = {name: [int(count) for count in re.findall(r", count (\d+) \(auto FDO", body)]
              for name, body in re.findall(r"^void (\w+) \(.*?^\{(.*?)^\}", dump, re.M | re.S)}
    assert max(blocks["work"]) > 10 * max(blocks["left"]) > 0
    assert re.search(r"Indirect call -> direct call .*=> left", dump)


def test_gcc_finds_lambdas_overloads_and_split_functions():
    compiling.record("--format=gcc", harness.build("app", "local_names.cpp", "-g", compiler="g++"))
    run("g++", "-O2", "-g", "-fauto-profile=p2b-out/app.afdo",
        "-fdump-ipa-afdo-details-blocks=dump",
        "-c", PROGRAMS / "local_names.cpp")
    counts = {head: [int(count) for count in re.findall(r", count (\d+) \(auto FDO", body)] or [0]
              for head,
              body in re.findall(r"^(void .*)\n\{\n((?s:.*?))^\}", Path("dump").read_text(), re.M)}
    looping = {head for head, blocks in counts.items() if max(blocks) > max(10 * blocks[0], 100)}
    assert len(counts) >= 4 and len(looping) == 3
    assert "void overloaded (double rounds)" not in looping


def test_functions_without_a_first_line_are_left_out():
    Path("own.c").write_text("volatile int v;\n" + "\n" * 40 + "static void add(void) { v++; }\n"
                             "__attribute__((constructor)) void early(void)\n"
                             "{ for (int i = 0; i < 200000000; i++) add(); }\n")
    run("clang-22", "-O2", "-gline-tables-only", "-c", "own.c")
    output = compiling.record("--format=llvm", build("app", "callers.c", *LINES, "own.o"))
    assert "-fdebug-info-for-profiling), and is left out" in output.stderr
    assert ("work",) in facts("p2b-out/app.prof") and ("early",) not in facts("p2b-out/app.prof")


@pytest.mark.parametrize("kind", ["llvm", "gcc"])
@pytest.mark.parametrize("flags, advice", [
    ((), "build it with -g"), (("-gline-tables-only",), "-fdebug-info-for-profiling"),
    (("-g", "-gsplit-dwarf"), "keep the .dwo files")])
def test_missing_lines_are_an_error(kind, flags, advice):
    app = build("app", "callers.c", *flags)
    for split in Path().glob("*.dwo"):
        split.unlink()
    output = compiling.record("-q", f"--format={kind},fdata", app, status=125)
    assert "error: no compiler profile" in output.stderr and advice in output.stderr
    assert output.files("app.*") == ["app.fdata"]
    assert advice in refusal("-p", "perf.data", f"--format={kind}", "-o", "out", app)
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", [LINES, PROBES], ids="".join)
def test_a_debug_file_serves_as_well(flags):
    app = build("app", "callers.c", *flags, "-Wl,--build-id")
    compiling.record(app)
    expected = ours(app, "-p", "perf.data").read_text()
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib-gnu", app, "app.debug")
    run("strip", app)
    assert ours(app, "-p", "perf.data", "--debug-binary=app.debug").read_text() == expected
    assert "is not the debug file" in refusal("-p", "perf.data", "-o", "x", app,
                                              "--debug-binary=/bin/true")
    run("objcopy", "--add-gnu-debuglink=app.debug", app)
    assert ours(app, "-p", "perf.data").read_text() == expected


def test_only_units_that_ran_are_read():
    Path("idle.c").write_text("int idle(int x) { return x * 3; }\n")
    run("clang-22", "-O2", "-g", "-gsplit-dwarf", "-c", "idle.c")
    Path("idle.dwo").unlink()
    compiling.record("--format=llvm", build("app", "callers.c", *LINES, "idle.o"))
    assert ("work",) in facts("p2b-out/app.prof")


def test_discarded_code_does_not_lend_its_lines():
    # The linker leaves this function's lines at address 0, from where they reach into live code.
    Path("dead.h").write_text("volatile int v;\nvoid dead(void) {\n" + "v++;\n" * 3000 + "}\n")
    app = build("app", "callers.c", *LINES, "-include", "dead.h", "-ffunction-sections",
                "-fuse-ld=lld", "-Wl,--gc-sections")
    compiling.record("--format=llvm", app)
    lines = {int(place[1].split(".")[0]) for place in facts("p2b-out/app.prof")
             if place[0] == "work" and place[1:]}
    assert {4, 6} <= lines and all(line < 10 or line > 65000 for line in lines)


@pytest.mark.parametrize("name", ["#note", "[a @ b]", "7 up", "a:1 b", "two\nlines"])
def test_names_stay_names(name):
    app = build("app", "callers.c", *LINES)
    name = name.ljust(9, "_").encode()
    build("app", "callers.c", *LINES, "-Dwork=abcdefghi")
    app.write_bytes(app.read_bytes().replace(b"abcdefghi", name))
    for contexts in ((), ("--call-graph",)):
        compiling.record("--format=llvm", *contexts, app)
        run("llvm-profdata-22", "merge", "--sample", "--text", "p2b-out/app.prof", "-o", "again")
        assert facts("again") == facts("p2b-out/app.prof")
        assert "\\x" in Path("again").read_text()


def test_the_other_compiler_and_code_without_lines_are_pointed_out():
    app = harness.build("app", "callers.c", "-g")
    assert "use --format gcc" in compiling.record("--format=llvm", app).stderr
    app = build("app", "callers.c", *LINES, "-DOUTLINED_WORK=__attribute__((nodebug))")
    assert "was built without -g" in compiling.record("--format=llvm", app).stderr


def test_a_binary_that_bolt_rewrote_is_refused(recorded):
    run("llvm-bolt-22", recorded.app, "-o", "app", "--enable-bat")
    assert "compiler's own output" in compiling.record("--format=llvm", "./app", status=125).stderr


def test_each_name_has_its_defaults(recorded):
    run("cmake", "--install", BUILD, "--prefix", "installed")
    run("installed/bin/p2b-profgen", "-p", recorded.data, "-o", "profgen", recorded.app)

    def written(program, *words):
        run(program, "-p", recorded.data, "-o", "out", *words)
        return Path("out").read_bytes()
    assert (written("installed/bin/p2b-perf2bolt", recorded.app) == written(CONVERT, recorded.app)
            == written(CONVERT, "--format=fdata", recorded.app))
    assert Path("profgen").read_bytes() == written(CONVERT, "--format=extbinary", recorded.app)
    assert written(CONVERT, "--binary", recorded.app) == written(CONVERT, "--format=text",
                                                                 recorded.app)


def test_an_unsymbolized_profile_stands_alone(recorded):
    assert "cannot be mixed" in refusal("--binary", recorded.app, "-p", recorded.data, "-o", "x",
                                        "--up=x")


@pytest.mark.parametrize("text, complaint", [
    ("2\n10-20:1\n", "cut short"), ("1\n10-20:1\n", "cut short"),
    ("1\n10->20:1\n0\n", ":2: this is"),
    ("10-20:1\n", "number of ranges"), ("0\n1\n10-20:1\n", "not a branch"),
    ("0\n0\n", "no samples")])
def test_a_bad_unsymbolized_profile(recorded, text, complaint):
    Path("ranges").write_text(text)
    assert complaint in refusal("--binary", recorded.app, "--up=ranges", "-o", "x")


def test_an_unsymbolized_profile_as_people_save_it(recorded):
    text = ours(recorded.app, "-p", recorded.data, "--skip-symbolization").read_text()
    expected = ours(recorded.app, "-p", recorded.data).read_text()
    Path("ranges").write_bytes(("\ufeff# mine\n" + text.upper()).replace("\n",
                                                                         " \r\n\r\n").encode())
    assert ours(recorded.app, "--up=ranges").read_text() == expected


def test_damaged_dwarf_and_probes_are_refused_or_read(recorded):
    app = build("app", "callers.c", *PROBES, "-Wl,--build-id")
    compiling.record(app)
    shutil.copy(app, "whole")
    sections = run("readelf", "-SW", app).stdout
    refused = 0
    for name in (".debug_line", ".debug_info", ".pseudo_probe", ".pseudo_probe_desc"):
        start, size = (int(field, 16) for field in re.search(
            rf"{name} +\w+ +\w+ (\w+) (\w+)", sections).groups())
        for at in range(0, size - 4, size // 12):
            data = bytearray(Path("whole").read_bytes())
            struct.pack_into("<I", data, start + at, 0xffffff80)
            app.write_bytes(data)
            done = run(PROFGEN, "--binary", app, "-p", "perf.data", "-o", "-",
                       f"--use-dwarf-correlation={int('debug' in name)}", status=None)
            assert (done.returncode, bool(done.stdout), "error: " in done.stderr) in [
                (0, True, False), (1, False, True)], done.stderr
            refused += done.returncode
    assert refused >= 4


def test_call_graph_needs_branch_stacks(hot):
    assert "needs branch stacks" in run(RECORD, "--call-graph", "--source=ip", hot,
                                        status=125).stderr
