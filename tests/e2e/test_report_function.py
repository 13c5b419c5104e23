"""What p2b-report says of one function, and of why it was not optimised."""
import os
import re
import shutil
from pathlib import Path

import pytest

import explaining
from converting import REPORT, counts
from explaining import bolt, build_app, function, instructions, report
from harness import PROGRAMS, record, run


@pytest.fixture
def case(tmp_path_factory):
    return explaining.explained(tmp_path_factory.getbasetemp() / "explained")


def objdump(binary, symbol):
    """The text of each instruction, by address."""
    listing = run("objdump", "--no-show-raw-insn", f"--disassemble={symbol}", binary).stdout
    return {f"0x{at}": text for at, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)}


def calls(rows):
    return {(row["name"], row["binary"]): row["count"] for row in rows}


def notes(binary):
    return {row["name"]: row["notes"] for row in binary["noted"]}


def preaggregated(case, text):
    """The arguments for a profile in which {name} is the address of that symbol."""
    symbols = re.findall(r"^(\w+) \w (\w+)$", run("nm", case.app).stdout, re.M)
    Path("counts").write_text(text.format(**{name: address for address, name in symbols}))
    return "counts", "--binary", case.app


def one_call(app):
    """The arguments for a profile of nothing but a call to step()."""
    [call] = [address for address, text in objdump(app, "main").items() if "<step>" in text]
    Path("counts").write_text(f"B {call} {min(objdump(app, 'step'))} 1 0\n")
    return "counts", "--binary", app


def test_blocks_agree_with_objdump_and_probabilities_with_the_program(case):
    step = function("step", case.before)
    theirs = objdump(case.app, "step")
    assert [insn["address"] for insn in instructions(step)] == list(theirs)
    for insn in instructions(step):
        if "target" in insn:
            assert f" {insn['target'][2:]} <step" in theirs[insn["address"]]
        assert ("*" in insn["text"]) == ("*" in theirs[insn["address"]])
        if "@PLT" in insn.get("refers_to", ""):
            assert f"<{insn['refers_to'].lower()}>" in theirs[insn["address"]]
    [branch] = [insn for insn in instructions(step) if "probability" in insn]
    assert branch["probability"] == pytest.approx(0.75, abs=0.01) and branch["mispredicts"] is None
    by_address = {block["address"]: block["count"] for block in step["blocks"]}
    assert by_address[branch["target"]] == pytest.approx(0.75 * step["calls"], rel=0.02)
    assert branch["taken"] in counts(case.before / "app.fdata").values()
    assert sum(block["share"] for block in step["blocks"]) == pytest.approx(1, abs=1e-4)

    text = run(REPORT, "--function=step", case.before).stdout
    assert re.search(r"jnz 0x\w+ +taken 7[45]\.\d%", text) and "three turns in four" in text
    assert re.search(r"through_got@GOT +in libexplained.so", text)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5 -gsplit-dwarf"), ("clang-22", "-gline-tables-only")])
def test_lines_agree_with_llvm(case, compiler, flags):
    app = build_app("app", case.folder, *flags.split(), compiler=compiler)
    step = function("step", *one_call(app))
    places = run("llvm-addr2line-22", "-e", app,
                 *(insn["address"] for insn in instructions(step))).stdout.splitlines()
    ours = [step["lines"][insn["line"]] if "line" in insn else None for insn in instructions(step)]
    theirs = [re.match(r".*:[1-9]\d*", place) for place in places]
    assert [line and f"{line['file']}:{line['line']}" for line in ours] == [
        place and place[0] for place in theirs]
    assert {Path(line["file"]).name for line in step["lines"]} == {"explained.c", "explained.h"}
    for line in step["lines"]:
        assert line["text"] == Path(line["file"]).read_text().splitlines()[line["line"] - 1]


def test_the_hottest_lines(case):
    app = report(case.before)["profiles"][0]["binaries"][0]
    shares = [line["share"] for line in app["hottest_lines"]]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(app["share_with_lines"], abs=1e-4)
    assert re.search(r"% +explained.h:4 +return value \* value", run(REPORT, case.before).stdout)
    assert "value" not in run(REPORT, "--no-source", case.before).stdout


def test_a_source_path_may_lead_anywhere(case):
    Path("src").mkdir()
    build_app("app", case.folder, "-g", f"-fdebug-prefix-map={PROGRAMS}={Path.cwd()}/src")
    arguments = one_call("app")
    source = Path("src/explained.c")

    def first_line():
        return function("step", *arguments)["lines"][0]

    os.mkfifo(source)
    assert first_line()["text"] is None
    source.unlink()
    source.symlink_to("/dev/zero")
    assert first_line()["text"] is None
    source.unlink()
    source.write_text("x\n" * (9 << 20))
    assert first_line()["text"] is None
    source.write_text(("\x1b" + "y" * 999 + "\n") * 100)
    os.utime(source, (2e9, 4e9))
    assert first_line()["text"] == "\\x1b" + "y" * 199 and first_line()["stale"]


def test_calls_between_binaries_are_named_where_they_can_be(case):
    step = function("step", case.before)
    turns = step["calls"]
    assert calls(step["callers"]) == {("main", "app"): turns}
    assert calls(step["callees"]) == pytest.approx({
        ("through_got@GOT", "libexplained.so"): turns,
        ("through_plt@PLT", "libexplained.so"): 0.75 * turns,
        ("[another binary, through a pointer]", None): turns}, rel=0.02)
    for name, caller in [("through_plt", ("step", "app")), ("through_got", ("step", "app")),
                         ("through_pointer", ("[another binary]", None))]:
        assert list(calls(function(name, case.before)["callers"])) == [caller]
    text = run(REPORT, "--top=99", case.before).stdout
    assert "[unknown]" not in text and re.search(r" -  step\+0x\w+ -> through_got\n", text)


def test_choosing_a_function(case):
    profile = report("--function=through_p", case.before)["profiles"][0]
    assert {row["name"] for row in profile["chosen"] + profile["similar"]} == {
        "through_plt", "through_plt@PLT", "through_pointer"}
    assert [row["name"] for row in profile["chosen"]] == ["through_pointer"]
    unseen = function("never_called", case.before)
    assert [note["kind"] for note in unseen["notes"]] == ["no_counts"] and unseen["blocks"]
    start = min(objdump(case.app, "step"))
    text_start = re.search(r" \.text +\w+ +(\w+)", run("readelf", "-SW", case.app).stdout)[1]
    run("objcopy", f"--add-symbol=alias=.text:{int(start, 16) - int(text_start, 16)},local",
        case.app, "app")
    assert function("alias", case.before, "--binary=app")["address"] == start
    assert "no function is called" in run(REPORT, "--function=zz", case.before, status=1).stderr

    Path("a.fdata").write_text("1 _Z1fi 4 1 _Z1gv 0 0 10\n1 _Z1fd 4 1 _Z1gv 0 0 30\n")
    assert len(report("--function=f", "a.fdata")["profiles"][0]["chosen"]) == 2
    named = function("g", "a.fdata")
    assert calls(named["callers"]) == {("f(double)", "a.fdata"): 30, ("f(int)", "a.fdata"): 10}
    assert named["blocks"] is named["taken_branches"] is None


def test_what_was_not_measured_is_absent(case):
    app = report(case.before)["profiles"][0]["binaries"][0]
    assert {row["mispredicts"] for row in app["hottest_branches"]} == {None}

    record("--source=ip", case.app)
    main = function("main")
    assert main["calls"] is main["callers"] is main["taken_per_1000"] is None
    step = function("step")
    assert sum(insn.get("samples", 0) for insn in instructions(step)) == sum(
        count for place, count in counts("p2b-out/app.fdata").items() if " step/1 " in place) > 0

    [branch] = [insn for insn in instructions(step) if insn["text"].startswith("jnz")]
    alone = preaggregated(case, f"B {branch['address']} {branch['target']} 10 3\n")
    assert report(*alone)["profiles"][0]["binaries"][0]["code"]["pages_hit"] is None
    step = function("step", *alone)
    assert {block["count"] for block in step["blocks"]} == {None}
    assert [(insn["mispredicts"], insn["probability"]) for insn in instructions(step)
            if "taken" in insn] == [(3, None)]


def test_why_a_function_has_no_profile(case):
    app = report(case.before)["profiles"][0]["binaries"][0]
    assert [(row["name"], row["share"], row["notes"][0]["kind"]) for row in app["noted"]] == [
        ("has_data", None, "undecodable")]
    past_a_return = max(objdump(case.app, "step"))
    arguments = preaggregated(case, f"F {{step}} {past_a_return} 9\nB {{has_data}} {{main}} 1 0\n")
    assert function("step", *arguments)["notes"][0]["kind"] == "dropped"


def test_time_in_one_slow_instruction_is_noted():
    Path("slow.c").write_text("""static char bytes[32 << 20];
        __attribute__((noipa)) void fill(char *to, long size)
        { __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(1) : "memory"); }
        int main(void) { for (int i = 0; i < 100; i++) { fill(bytes, sizeof bytes);
            for (volatile int turn = 0; turn < 1000000; turn++); } }""")
    run("gcc", "-O2", "slow.c", "-o", "slow")
    record(*explaining.LOOKAHEAD, "./slow")
    assert [note["kind"] for note in function("fill")["notes"]] == ["unseen"]


def test_why_bolt_skipped_a_function(case):
    before, after = (notes(profile["binaries"][0]) for profile in report(*case.both)["profiles"])
    assert "jumps_blindly" not in before and after["has_data"][-1]["kind"] == "not_rewritten"
    for profile in report(*case.both, "--bolt-log", case.log)["profiles"]:
        found = notes(profile["binaries"][0])
        assert "cannot disassemble" in found["has_data"][-1]["text"] and "step" not in found
        assert "indirect jump" in found["jumps_blindly"][0]["text"]
        assert found["jumps_blindly"][0]["log"] in case.log.read_text().splitlines()
        assert not notes(profile["binaries"][1])

    Path("stale").write_text("1 step/1 1 1 step/1 3 0 99\n")
    log = bolt(case.app, "stale", "out", Path("log"), "-report-stale")
    text = run(REPORT, case.before, "--bolt-log", log).stdout
    assert re.search(r"step\n +Its counts do not fit", text)
    assert re.search(r"main\n +It had no counts in the profile", text)


def test_a_log_must_be_bolts_and_of_a_binary_in_the_profile(case):
    Path("log").write_text("make: nothing to be done\n")
    assert "no line from llvm-bolt" in run(REPORT, case.before, "--bolt-log=log", status=1).stderr
    Path("log").write_text("".join(f"BOLT-INFO: skipping processing {name} per user request\n"
                                   for name in ("main", "other", "program")))
    done = run(REPORT, case.before, "--bolt-log=log")
    assert "log is left out" in done.stderr and "It had no counts" not in done.stdout


def test_before_and_after(case):
    both = report(*case.both, "--function=step")
    assert (both["diff"][0]["a"], both["diff"][0]["b"]) == ("app", "trial")
    before, after = (profile["chosen"][0] for profile in both["profiles"])
    assert [insn["address"] for insn in instructions(after)][:5] == list(
        objdump(case.optimised, "step"))[:5]
    # In each call, BOLT saves two jumps three times in four, and adds one once in four.
    assert [side["jumps_per_1000"] * side["instructions"] / 1000 / side["calls"]
            for side in (before, after)] == pytest.approx([1.5, 0.25], abs=0.02)
    text = run(REPORT, *case.both).stdout
    assert re.search(r"taken branches in 1,000 instructions +[\d.]+ -> +[\d.]+ +-\d", text)
    assert re.search(r"pages touched +1 -> +2 ", text)
    assert any("cold_part" in block for block in function("main", *case.both)["blocks"])


def test_a_rewritten_library_is_paired_by_its_build_id(case):
    library = case.folder / "libexplained.so"
    bolt(library, case.before / "libexplained.so.fdata", "other.so", Path("log"), "--enable-bat")
    record(*explaining.LOOKAHEAD, "env", f"LD_PRELOAD={Path.cwd()}/other.so",
           shutil.copy(case.app, "./libexplained.so"))
    pairs = {row["a"]: row["b"] for row in report("--diff", case.before, "p2b-out")["diff"]}
    assert (pairs["app"], pairs["libexplained.so"]) == ("libexplained.so", "other.so")
