"""The engine's own instructions for each branch that it computes. Speed in an emulator says
nothing, but this count is the same on real hardware."""
import re
import sys
import tempfile
from pathlib import Path

from .report import show
from .workloads import ROOT, SCRATCH, need, run

RUNNER, SCRIPT = ROOT / "tools/example/runner.c", ROOT / "tools/example/library.sql"
IN_GUEST = """
import sys
sys.path.insert(0, "tests/aarch64")
from arm_guest import CROSS, Guest, Path, build_sqlite
folder, script = map(Path, sys.argv[1:3])
with Guest(folder) as guest:
    print(guest.shell(f"count_instructions {sys.argv[3]} sqlite 99999 </bin/{script.name}", script,
                      CROSS / "count_instructions", build_sqlite(folder), timeout=3600).stdout)
"""


def report(name: str, said: str) -> None:
    instructions, branches = map(int, re.findall(r"\d+", said))
    show(name, "instructions for each branch of SQLite",
         f"{instructions / branches:.0f} (over {branches} branches)")


def compare(windows: int) -> None:
    need("libsqlite3-dev", "libcmocka-dev")
    run("bash", "-ec", ". tools/packages.sh; build build -DP2B_TESTS=ON")
    run("gcc", "-O2", RUNNER, "-o", SCRATCH / "runner", "-l:libsqlite3.a", "-lm")
    report("x86-64", run("sh", "-c", '"$@" <"$0"', SCRIPT, ROOT / "build/count_instructions",
                         str(windows), SCRATCH / "runner", "99999").stdout)
    run("tools/cross", "--build-only")
    with tempfile.TemporaryDirectory() as folder:
        report("AArch64", run(sys.executable, "-c", IN_GUEST, Path(folder), SCRIPT,
                              str(windows)).stdout)
