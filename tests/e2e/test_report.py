"""p2b-report as text and as JSON."""
import os
import re
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, REPORT, counts
from explaining import report
from harness import Output, build, record, run


def test_figures_agree_with_the_other_outputs(recorded):
    row = report(recorded.directory, "--binary", recorded.app)["profiles"][0]["binaries"][0]
    live = Output(recorded.directory).binaries["app"]
    assert (row["density"], row["functions_hit"]) == (live["density"], live["functions_hit"])
    assert row["enough"] == (row["shortfall"] is None)
    # Stacks that only pass through the binary count too, so fewer samples may be enough.
    assert row["enough"] or live["samples"] < 100
    assert {entry["name"] for entry in row["functions"][:2]} == {"classify", "main"}
    assert sum(entry["share"] for entry in row["functions"]) == pytest.approx(1, abs=1e-4)
    assert [entry["count"] for entry in row["hottest_branches"]] == sorted(
        counts(recorded.directory / "app.fdata").values(), reverse=True)

    run(CONVERT, "-p", recorded.data, "--heatmap=map", recorded.app)
    shares = [float(line.split(",")[2]) for line in Path("map.csv").read_text().splitlines()[1:]]
    assert row["code"]["bytes_hit"] == 64 * len(shares)
    assert row["code"]["hot_bytes"] == 64 * (1 + sum(share < 99 for share in shares))
    assert row["code"]["pages_hit"] == 1
    assert max(row["sections"], key=lambda section: section["share"])["name"] == ".text"


def test_text_has_demangled_names_and_a_verdict():
    record("--source=ip", build("app", "throws.cpp", "-static", compiler="g++"))
    text = run(REPORT, "--top=200").stdout
    assert "The profile is thin" in text and "Functions, by samples" in text
    assert "(_Unwind_Context*" in text and "_ZL" not in text and "Hottest branches" not in text


def test_an_fdata_and_its_mispredicts():
    Path("a.fdata").write_text("1 _Z1fi/1 4 1 _Z1fi/1 9 7 10\n1 g 2 1 puts@PLT 0 1 30\n")
    row = report("a.fdata")["profiles"][0]["binaries"][0]
    assert [(entry["name"], entry["share"]) for entry in row["functions"]] == [
        ("g", 0.75), ("f(int)", 0.25)]
    assert row["most_mispredicted"][0] == {"from": "f(int)", "from_offset": "0x4", "to": "f(int)",
                                           "to_offset": "0x9", "count": 10, "mispredicts": 7}
    assert re.search(r"30 +1  g\+0x2 -> puts@PLT\+0x0", run(REPORT, "a.fdata").stdout)


def shown_names(*symbols):
    Path("names").write_text("".join(f"1 {symbol} 0 1 {symbol} 4 0 {100 - rank}\n"
                                     for rank, symbol in enumerate(symbols)))
    return [row["name"] for row in report("names")["profiles"][0]["binaries"][0]["functions"]]


def test_only_bolts_numbering_is_cut_from_a_name():
    names = {"encoding/json.(*decodeState).object": "encoding/json.(*decodeState).object",
             "encoding/json.Marshal/1": "encoding/json.Marshal", "math/rand.f": "math/rand.f",
             "local/2": "local", "local/file.cpp/1": "local", "_ZL1fv/ld-temp/1": "f()",
             "resolver/1@PLT": "resolver@PLT", "_Z1fi@@V2": "f(int)@@V2", "_Zebra": "_Zebra"}
    assert shown_names(*names) == list(names.values())
    Path("other").write_text("1 encoding/xml.Marshal 0 1 encoding/xml.Marshal 4 0 9\n")
    assert report("--diff", "names", "other")["diff"][0]["function_overlap"] == 0


@pytest.mark.parametrize("flags, prefix", [([], "_ZN"), (["-Csymbol-mangling-version=v0"], "_R")])
def test_rust_names(flags, prefix):
    Path("shapes.rs").write_text("pub struct Ring<T>(T); impl Clone for Ring<u8> {"
                                 "#[inline(never)] fn clone(&self) -> Self { Ring(self.0) } }")
    run("rustc", "--crate-type=lib", "--emit=obj", *flags, "shapes.rs")
    [symbol] = run("nm", "--defined-only", "-gj", "shapes.o").stdout.split()
    assert symbol.startswith(prefix)
    assert shown_names(symbol, f"{symbol}.llvm.123/1") == 2 * [
        "<shapes::Ring<u8> as core::clone::Clone>::clone"]


def test_a_name_that_would_demangle_to_terabytes_stays_as_it_is():
    # Each argument is a pair of the one before.
    symbol = "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E"
                                    for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert shown_names(symbol, symbol[:20]) == [
        symbol, "f(P<int, int>, P<P<int, int>, P<int, int> >)"]


def test_a_long_name_keeps_its_end():
    Path("a.fdata").write_text(f"1 g 2 1 _Z200{'f' * 200}v@PLT 0 1 30\n")
    assert re.search(r"-> f+\.\.\.f+\(\)@PLT\+0x0", run(REPORT, "a.fdata").stdout)


def test_a_stripped_program_has_its_exported_names_and_stubs_are_no_functions():
    Path("app.c").write_text("""#include <stdlib.h>
        __attribute__((noinline)) long find(void) { return rand(); }
        long __find_alias(void) __attribute__((alias("find")));
        int main(void) { for (int i = 0; i < 3000000; i++) find(); }""")
    run("gcc", "-O1", "-rdynamic", "-s", "app.c", "-o", "app")
    record("--source=lookahead", "--overhead=100", "./app")
    row = report("--binary=app")["profiles"][0]["binaries"][0]
    symbols = {entry["name"]: entry["symbol"] for entry in row["functions"]}
    assert {"find", "main", "rand@PLT"} <= symbols.keys()
    assert symbols["find"].startswith("__BOLT_FDE_FUNCat")
    assert f" {symbols['find']} " in Path("p2b-out/app.fdata").read_text()
    in_fdata = set(re.findall(r"__BOLT_FDE_FUNCat\w+", Path("p2b-out/app.fdata").read_text()))
    assert row["functions_hit"] == len(in_fdata | {symbol for symbol in symbols.values()
                                                   if "FDE" in symbol})


def test_diff(recorded):
    Path("a").write_text("1 f 4 1 f 9 0 50\n1 f 6 1 f 1 0 25\n1 g/1 2 1 f 0 0 25\n")
    Path("b").write_text("1 f 4 1 f 9 0 40\n1 g/x.c/1 2 1 f 0 0 120\n1 h 1 1 h 2 0 40\n")
    diff = report("--diff", "a", "b")["diff"][0]
    assert (diff["edge_overlap"], diff["function_overlap"]) == (0.45, 0.45)
    assert [(row["name"], row["change"]) for row in diff["moved"]] == [
        ("f", -0.55), ("g", 0.35), ("h", 0.2)]
    Path("b").write_text("boltedcollection\n1 f 0 1 f 9 0 40\n")
    assert report("--diff", "a", "b")["diff"][0]["edge_overlap"] is None
    assert "app against app: functions overlap by 100.0%, edges by 100.0%" in run(
        REPORT, "--diff", recorded.directory, recorded.data).stdout


def test_a_missing_binary_is_named_and_can_be_searched_for(hot):
    record("--source=ip", shutil.copy(hot, "./app.tmp"))
    run("objcopy", "--remove-section=.comment", "app.tmp", "moved")
    os.remove("app.tmp")
    assert "app.tmp: no file with its build ID" in run(REPORT, env={}).stdout
    assert "hot_function" in run(REPORT, "--search=.").stdout
    assert "No such file" in run(REPORT, "nothing", status=1).stderr
    assert "two with --diff" in run(REPORT, "--diff", "p2b-out", status=1).stderr
