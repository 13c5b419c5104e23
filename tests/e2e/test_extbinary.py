"""LLVM's binary profile, as llvm-profdata and clang read it."""
import re
from pathlib import Path

import pytest

import compiling
from compiling import LINES, PROBES, PROFGEN, facts, overlap
from converting import CONVERT
from harness import PROGRAMS, record, run

FLOW_SENSITIVE = (*LINES, "-mllvm", "-enable-fs-discriminator")


def sections(path):
    text = run("llvm-profdata-22", "show", "--sample", "--show-sec-info-only", path).stdout
    return dict(re.findall(r"^(\w+) - .* Flags: (.*)", text, re.M))


def symbol_list(path):
    text = run("llvm-profdata-22", "show", "--sample", "--show-prof-sym-list", path).stdout
    return set(text.partition("symbol list ========")[2].split())


def record_enough(*command, **options):
    for _ in range(30):
        output = record("--source=lookahead", "--overhead=100", "--append", "--format=extbinary",
                        *command, **options)
        if " is thin" not in output.stderr:
            break
    return output


def compiled(program, flags, profile):
    run("clang-22", "-O2", *flags, f"-fprofile-sample-use={profile}", "-S", "-emit-llvm",
        PROGRAMS / program, "-o", "out.ll")
    return Path("out.ll").read_text()


def entry_counts(text):
    counts = dict(re.findall(r'^!(\d+) = !\{!"function_entry_count", i64 (-?\d+)', text, re.M))
    return {name: int(counts[number])
            for name, number in re.findall(r"^define .* @(\w+)\(.* !prof !(\d+)", text, re.M)}


@pytest.mark.parametrize("flags, options", [
    (LINES, ()), (PROBES, ()), ((*LINES, "-funique-internal-linkage-names"), ()),
    (LINES, ("--call-graph",)), (PROBES, ("--call-graph",))])
def test_it_holds_what_the_text_does(flags, options):
    compiling.record(*options, compiling.build("app", "callers.c", *flags))
    for more in ((), ("--csspgo-preinliner=0",)):
        run(CONVERT, "-p", "p2b-out" if options else "perf.data", "--format=llvm,extbinary", *more,
            "--populate-profile-symbol-list=0", "-o", "app", "./app")
        for name, kind in (("back.prof", "--text"), ("theirs.extbin", "--extbinary")):
            run("llvm-profdata-22", "merge", "--sample", kind,
                "app.extbin" if kind == "--text" else "app.prof", "-o", name)
        assert facts("back.prof") == facts("app.prof")
        assert overlap("app.extbin", "app.prof") == 100
        assert sections("app.extbin") == sections("theirs.extbin")
        # clang takes the summary from the file, and would work it out from the text.
        assert compiled("callers.c", flags, "app.extbin") == compiled("callers.c", flags,
                                                                      "theirs.extbin")


def test_clang_takes_what_never_ran_for_cold_and_what_is_new_for_unknown():
    Path("idle.c").write_text("int idle(int n) { return n + 1; }\n")
    app = compiling.build("app", "callers.c", *LINES, str(Path("idle.c").absolute()))
    assert "-fprofile-sample-use=p2b-out/app.extbin" in record_enough(app).stderr
    assert "idle" in symbol_list("p2b-out/app.extbin") and "left" not in symbol_list(
        "p2b-out/app.extbin")
    with Path("idle.c").open("a") as source:
        source.write("int added(int n) { return n + 2; }\n")
    counts = entry_counts(compiled(Path("idle.c").absolute(), LINES, "p2b-out/app.extbin"))
    assert counts == {"idle": 0, "added": -1}
    for too_little in (["--source=ip"], ["--source=lookahead", "--overhead=5"]):
        thin = too_little[0].removeprefix("--source=")
        record(*too_little, "--format=extbinary", app, directory=thin)
        counts = entry_counts(compiled(Path("idle.c").absolute(), LINES, f"{thin}/app.extbin"))
        assert counts == {"idle": -1, "added": -1}


def test_code_that_ran_without_lines_is_not_cold():
    run("clang-22", "-O2", "-DLIBRARY", "-c", PROGRAMS / "optimizee.c", "-o", "work.o")
    app = compiling.build("app", "optimizee.c", "-DUSES_LIBRARY", "work.o", *LINES)
    record_enough(app, 100000, input="")
    listed = symbol_list("p2b-out/app.extbin")
    assert listed and "library_work" not in listed


def test_profgen_writes_it_by_default():
    app = compiling.build("app", "callers.c", *FLOW_SENSITIVE)
    compiling.record(app)
    for program, name in ((PROFGEN, "ours"), ("llvm-profgen-22", "theirs")):
        for ending, options in (("", ()), (".md5", ("--use-md5",))):
            run(program, f"--binary={app}", "--perfdata=perf.data", "-o", name + ending, *options)
    assert overlap("ours", "theirs") > 99 and overlap("ours.md5", "theirs.md5") > 99
    assert sections("ours") == sections("theirs") and sections("ours.md5") == sections("theirs.md5")
    by_name, by_hash = (entry_counts(compiled("callers.c", FLOW_SENSITIVE, name))
                        for name in ("ours", "ours.md5"))
    assert by_name == by_hash and by_name["left"] > 0
