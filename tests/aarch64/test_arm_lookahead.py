"""Look-ahead's windows on AArch64, against the emulated CPU."""
import json
import re
import sys
from pathlib import Path

import pytest

from arm_guest import CROSS, OLDEST_CPU, Guest, build
from kernels import with_pages_of

import emulating
from compiling import LINES
from converting import CONVERT
from harness import ROOT, run, shared_folder

SCRIPT = ROOT / "tools/example/library.sql"
slow = pytest.mark.slow


@pytest.mark.parametrize("trials", [2000, pytest.param(100000, marks=slow)])
def test_random_instructions(guest, trials):
    guest.run("env", f"P2B_TRIALS={trials}", CROSS / "test_instructions", timeout=1200)


@pytest.mark.parametrize("name", ["test_windows", "test_confine"])
def test_unit(guest, name):
    done = guest.run(CROSS / name)
    assert "SKIPPED" not in done.stdout + done.stderr


def agreed(done):
    return int(re.search(r"agreed: (\d+) branches", done.stdout)[1])


@pytest.mark.parametrize("branches", [2000, pytest.param(100000, marks=slow)])
def test_windows_of_sqlite_agree_with_single_stepping(guest, sqlite, branches):
    assert agreed(guest.shell(f"compare_windows {branches} 500 20000 sqlite 9999 </bin/library.sql",
                              CROSS / "compare_windows", sqlite, SCRIPT, timeout=1200)) >= branches


@slow
@pytest.mark.parametrize("command", [
    "awk 'BEGIN { for (;;) x += ++i / 7.5 / length(sprintf(\"%g\", x)) }'",
    "gzip -9 /tmp/zipped",
    "throws"], ids=["awk", "gzip", "throws"])
def test_windows_of_other_programs_agree_with_single_stepping(guest, command):
    throws = build("throws", "throws.cpp", compiler="g++")
    guest.shell("rm -f zipped*; for _ in $(seq 20); do cat /bin/busybox; done >zipped")
    assert agreed(guest.shell(f"compare_windows 20000 500 20000 {command}",
                              CROSS / "compare_windows", throws)) >= 20000


@pytest.mark.parametrize("branches", [2000, pytest.param(20000, marks=slow)])
def test_windows_agree_with_single_stepping_across_system_calls(guest, branches):
    done = guest.run(CROSS / "compare_twins", branches, "dd", "if=/bin/busybox", "bs=100",
                     "conv=swab")
    assert agreed(done) >= branches and int(re.search(r"(\d+) system calls", done.stdout)[1]) >= 10


def whole_job(guest, sqlite, rounds):
    """Records with no options and no root, and checks llvm-bolt's output."""
    done = guest.shell("chmod 777 .; mkdir -p /etc; echo user:x:9:9::/:/bin/sh >/etc/passwd\n"
                       f"su user -c '/bin/p2b-record sqlite {rounds}' </bin/library.sql",
                       CROSS / "p2b-record", sqlite, SCRIPT)
    output = guest.output(done)
    assert output.summary["source"] == "lookahead"
    assert not {"unsupported_instruction", "fault"} & set(output.summary["windows"]["ended"])
    log = run("llvm-bolt-22", sqlite, "-data", output.directory / "sqlite.fdata", "-o", "faster",
              "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions")
    assert "have non-empty execution profile" in log.stdout and "stale" not in log.stdout
    assert guest.shell(f"faster {rounds} </bin/library.sql",
                       Path("faster").absolute()).stdout == done.stdout
    return output


def test_the_whole_job(guest, sqlite):
    whole_job(guest, sqlite, 5)


@slow
def test_sqlite_against_an_exact_trace(tmp_path, sqlite):
    # Else the deadline of a stop would depend on the speed of the emulator.
    with Guest(tmp_path / "guest", counts_instructions=True) as guest:
        output = whole_job(guest, sqlite, 300)
    emulating.count_whole_run(sqlite, "exact.preagg", 1, stdin=SCRIPT)
    run("perf2bolt-22", sqlite, "--pa", "-p", "exact.preagg", "-o", "exact.fdata")
    said = run(sys.executable, shared_folder() / "tools/edge-overlap", sqlite, "exact.fdata",
               output.directory / "sqlite.fdata").stdout
    print(said, output.summary["windows"])
    assert output.summary["windows"]["full_depth_share"] >= 0.97
    assert float(re.search(r"overlap +([\d.]+)", said)[1]) >= 90


@slow
def test_a_cpu_with_none_of_the_extensions(tmp_path, sqlite):
    with Guest(tmp_path / "guest", OLDEST_CPU) as guest:
        guest.run(CROSS / "test_windows")
        whole_job(guest, sqlite, 20)


@slow
@pytest.mark.parametrize("kibibytes", [16, 64])
def test_larger_pages(tmp_path, sqlite, kibibytes):
    with Guest(tmp_path / "guest", kernel=with_pages_of(kibibytes)) as guest:
        report = json.loads(guest.run(CROSS / "p2b-record", "--check", "--json").stdout)
        assert report["page_size"] == kibibytes << 10
        test_windows_of_sqlite_agree_with_single_stepping(guest, sqlite, 10000)
        assert whole_job(guest, sqlite, 40).summary["windows"]["full_depth_share"] > 0.9


@slow
def test_call_chains_pass_signed_and_leaf_frames(guest):
    app = emulating.build("app", "clang-22", "callers.c", *LINES, "-mbranch-protection=standard")
    guest.shell("p2b-record --overhead=100 --depth=50 --call-graph "
                "sh -c 'for _ in $(seq 20); do app; done'", CROSS / "p2b-record", app)
    guest.output()
    run(CONVERT, "-p", "p2b-out", "--format=llvm", "--csspgo-preinliner=0",
        "--csprof-merge-cold-context=0", "-o", "app.prof", app)
    contexts = {re.sub(r":[\d.]+| @", "", context)
                for context in re.findall(r"^\[(.* work)\]", Path("app.prof").read_text(), re.M)}
    assert {"main left inlined work", "main right inlined work"} <= contexts
    assert all(context.startswith("main ") for context in contexts)
