"""p2b-report as text, as JSON, and in a browser."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, REPORT, counts
from harness import ROOT, Output, build, record, run

HOSTILE = "</script><img src=x onerror=document.body.remove()>\x1b[2J"


def report(*arguments):
    return json.loads(run(REPORT, "--json", *arguments).stdout)


def test_figures_agree_with_the_other_outputs(recorded):
    row = report(recorded.directory, "--binary", recorded.app)["profiles"][0]["binaries"][0]
    live = Output(recorded.directory).binaries["app"]
    assert (row["density"], row["functions_hit"]) == (live["density"], live["functions_hit"])
    assert row["enough"] == (live["samples"] >= 100) == (row["shortfall"] is None)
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


def test_the_page_in_a_browser(recorded):
    run("objcopy", "--redefine-sym", f"main={HOSTILE}", recorded.app, "app")
    assert "\x1b" not in run(REPORT, recorded.data, "--binary=app").stdout
    run(REPORT, recorded.data, "--binary=app", "--html=page.html")
    page = Path("page.html").read_text()
    assert not re.search(r"(src|href)=\S*//", page)
    probe = (ROOT / "tests/programs/probe_page.js").read_text()
    Path("page.html").write_text(page.replace("</body>", f"<script>{probe}</script></body>"))
    dom = run("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
              "--disable-background-networking", "--disable-component-update", "--disable-sync",
              "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=browser",
              *(["--no-sandbox"] if os.geteuid() == 0 else []), "--dump-dom",
              Path("page.html").absolute().as_uri()).stdout
    found = json.loads(bytes.fromhex(re.search(r"<title>(\w+)</title>", dom)[1]))
    assert found["images"] == 0 and found["paintedCells"] > 3
    assert any(name.startswith("<") for name in found["byShare"])
    assert found["byName"] == sorted(found["byShare"]) == found["byNameReversed"][::-1]
