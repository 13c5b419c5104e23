"""Each of the user's binaries gets a next step that works, and no other file gets one."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, REPORT, refusal
from harness import PROGRAMS, build, build_hot, build_id, record, run

QUICK = ("--source=ip", "--tracker=perf")
RELOCATIONS = "-Wl,--emit-relocs"
RUSTC = "/usr/bin/rustc"


def commands(said):
    return re.findall(r"^p2b-\w+: next\b.*:\n +(.*)", said, re.M)


def test_each_own_binary_gets_a_verdict_and_a_command():
    names = ("first", "second", "slight")
    for name in names:
        build_hot(name, name, RELOCATIONS)
    said = record(*QUICK, "-F500", "sh", "-c", "./first 150; ./second 80; ./slight 4").stderr
    assert re.findall(r"profile of (\w+) is thin", said) == ["first", "second"]
    for name, command in zip(names[:2], commands(said), strict=True):
        assert " 0 out of " not in run("sh", "-c", command).stdout
        assert run(f"./{name}.bolt", 1).stdout == "done\n"


def test_the_systems_binaries_get_no_command(hot):
    run("llvm-bolt-22", hot, "-o", "bolted")
    busy = "head -c 20000000 /dev/zero | sha256sum"
    output = record(*QUICK, "sh", "-c", f"./bolted 50; {busy}")
    assert output.binaries["sha256sum"]["share"] > 0.05 and output.binaries["sha256sum"]["files"]
    assert "already rewritten" in output.stderr and not commands(output.stderr)


def test_a_program_that_lives_in_libc():
    Path("app.c").write_text("""#include <string.h>
        char text[1 << 22];
        int main(void) { for (int i = 0; i < 1000; i++) memset(text, i, sizeof text); }""")
    run("gcc", "-fno-builtin", "app.c", "-o", "app")
    output = record(*QUICK, "./app")
    assert output.summary["binaries"][0]["name"] == "libc.so.6"
    assert "none of your own binaries" in output.stderr and not commands(output.stderr)


def test_after_a_rebuild_only_the_new_profile_is_suggested():
    record(*QUICK, build_hot("app", "before", RELOCATIONS), 400)
    said = record(*QUICK, "--append", build_hot("app", "after", RELOCATIONS), 15).stderr
    (command,) = commands(said)
    assert "p2b-out/app.fdata" in command and "app was rebuilt" in said
    assert " 0 out of " not in run("sh", "-c", command).stdout


def test_a_binary_that_was_replaced_is_not_paired_with_the_profile(hot):
    shutil.copy(hot, "app")
    said = record(*QUICK, "sh", "-c", "./app 300; rm app; cp /bin/true app").stderr
    assert " COPY/app " in commands(said)[0] and build_id(hot) in said


@pytest.mark.parametrize("has_code", [False, True])
def test_a_stripped_program_had_the_relocations_of_its_debug_file(hot, has_code):
    shutil.copy(hot, "hot.debug")
    if not has_code:
        run("objcopy", "--only-keep-debug", "hot.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=hot.debug", hot, "hot")
    output = record(*QUICK, "./hot", 30)
    assert output.binaries["hot"]["relocations"] and "linked without" not in output.stderr
    (command,) = commands(output.stderr)
    assert ("UNSTRIPPED/hot" in command) != has_code and "-reorder-functions" in command
    assert " 0 out of " not in run("sh", "-c",
                                   command.replace("UNSTRIPPED", str(hot.parent))).stdout


def test_nothing_is_claimed_of_how_a_bare_program_was_linked(hot):
    run("strip", hot, "-o", "hot")
    said = record(*QUICK, "./hot", 30).stderr
    assert "is stripped" in said and "linked without" not in said


def test_the_command_suits_an_older_bolt(hot):
    os.mkdir("bin")
    os.symlink(shutil.which("llvm-bolt-16"), "bin/llvm-bolt-16")
    (command,) = commands(record(*QUICK, hot, 30, env={**os.environ, "PATH": "bin"}).stderr)
    assert command.startswith("llvm-bolt-16 ") and "-reorder-functions" in command
    run("sh", "-c", command)
    assert run("./hot.bolt", 1).stdout == "done\n"


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_go_gets_no_command(tmp_path, is_real):
    if is_real:
        run("go", "build", "-o", "app", PROGRAMS / "primes.go",
            env={**os.environ, "GOCACHE": str(tmp_path / "cache"), "HOME": str(tmp_path)})
    else:
        run("objcopy", f"--add-section=.go.buildinfo={PROGRAMS}/primes.go",
            build_hot("app", "work", "-g"))
    first = record(*QUICK, "--format=fdata,llvm", "./app").stderr
    # This run adds nothing to it, so what is known of it comes from the summary.
    second = record(*QUICK, "--format=fdata,llvm", "--append", "true").stderr
    converted = run(CONVERT, "-p", "p2b-out", "-o", "app.fdata", "app").stderr
    for said in (first, second, converted):
        assert "Go's runtime" in said and not commands(said)
    assert "Go's runtime" in run(REPORT, "--bolt-flags", "--binary=app", status=1).stderr
    assert json.loads(run(REPORT, "--json").stdout)["profiles"][0]["binaries"][0][
        "bolt_flags"] is None


def test_compiler_flags_outlast_a_run_that_adds_nothing():
    app = build("app", "hot.c", "-fpseudo-probe-for-profiling", compiler="clang-22")
    first = commands(record(*QUICK, "--format=llvm", app, 50).stderr)
    assert "-fpseudo-probe-for-profiling" in first[0]
    assert commands(record(*QUICK, "--format=llvm", "--append", "-F1", "true").stderr) == first


def test_rust_gets_the_flags_of_rustc():
    source = PROGRAMS / "collatz.rs"
    run(RUSTC, "-O", "-g", source, "-o", "app")
    said = record(*QUICK, "--format=fdata,llvm", "./app").stderr
    assert "clang" not in said
    linking = re.search(r"linked without RUSTFLAGS=(\S+),", said)[1]
    rebuild = commands(said)[1].replace(" rustc ", f" {RUSTC} ")
    os.mkdir("elsewhere")
    run("sh", "-c", f"{rebuild} {linking} -O -g --emit=llvm-ir,link {source}", cwd="elsewhere")
    assert re.search(r'"function_entry_count", i64 \d', Path("elsewhere/collatz.ll").read_text())
    assert ".rela.text" in run("readelf", "-S", "elsewhere/collatz").stdout


@pytest.mark.slow
@pytest.mark.parametrize("kind, language", [("cdylib", "rust"), ("staticlib", "other")])
def test_a_rust_library_is_rusts_only_if_rustc_links_it(kind, language):
    Path("work.rs").write_text("""#[no_mangle] pub extern "C" fn work(_: i64) {
        for i in 0..300000 { assert!(!format!("{}", i).is_empty()); } }""")
    library = "./libwork.so" if kind == "cdylib" else "./libwork.a"
    run(RUSTC, f"--crate-type={kind}", "work.rs", "-o", library)
    Path("app.c").write_text("void work(long); int main(void) { work(0); }")
    run("gcc", "app.c", library, "-Wl,-rpath,$ORIGIN", "-o", "app")
    rows = record(*QUICK, "./app").binaries
    assert rows["libwork.so" if kind == "cdylib" else "app"]["language"] == language


def test_profile_format_names_the_format(recorded):
    for name, option in (("theirs", "--profile-format=preagg"), ("ours", "--format=preagg")):
        run(CONVERT, "-p", recorded.data, option, "-o", name, recorded.app)
    assert Path("theirs").read_bytes() == Path("ours").read_bytes()
    said = refusal("-p", recorded.data, "--profile-format=other", "-o", "out", recorded.app)
    assert "choose fdata, preagg or yaml" in said
