"""Profiles of what llvm-bolt made, translated back to the original."""
from pathlib import Path

import pytest

from converting import CONVERT, convert, counts, perf2bolt, refusal
from harness import build, record, run

# `cold` stands for the fragment that GCC splits off; it is never reached.
TAIL_CALLER = """
.globl main, cold
.type main, @function
.type cold, @function
main: mov $200000000, %edi
1:    dec %edi
      jnz 2f
      xor %eax, %eax
      ret
2:    cmp $-5, %edi
      je cold@PLT
      {}
3:    test %edi, %edi
      jns 1b
      jmp 3b
.size main, . - main
cold: ud2
.size cold, . - cold
.section .note.GNU-stack
"""


def optimise(recorded, version, *flags):
    run(f"llvm-bolt-{version}", recorded.app, "-data", recorded.directory / "app.fdata", "-o",
        "app.bolt", "-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions",
        "-split-all-cold", *flags)


@pytest.mark.parametrize("version", [15, 16, 19, 22])
def test_an_optimised_binary_translates_back(recorded, version):
    optimise(recorded, version, "--enable-bat")
    # The other input reaches code that was split off as cold.
    live = record("--overhead=50", "--depth=500", "--perf-data=bolt.data", "./app.bolt", "rare")
    assert live.binaries["app.bolt"]["translated"] and "ORIGINAL" in live.suggested_command()
    ours = convert("-p", "bolt.data", "app.bolt")
    assert counts("out.fdata").keys() <= counts("p2b-out/app.bolt.fdata").keys()
    assert ours.startswith(b"boltedcollection\n") and b" rare_path" in ours
    log = run("llvm-bolt-22", recorded.app, "-data", "out.fdata", "-o", "again")
    assert "stale" not in log.stdout + log.stderr

    perf2bolt("-p", "bolt.data", "-o", "theirs.fdata", "app.bolt", version=version)
    # Older versions differ in returns and call continuations, so only jumps are compared there.
    ours, theirs = ({edge: count for edge, count in counts(path).items()
                     if version == 22 or edge.count(" classify/") == 2}
                    for path in ("out.fdata", "theirs.fdata"))
    assert ours == theirs and len(ours) > 5
    assert "llvm-bolt's output" in refusal("-p", "bolt.data", "-o", "x", recorded.app)


def test_an_optimised_binary_without_a_table(recorded):
    optimise(recorded, 22)
    record("--perf-data=bolt.data", "./app.bolt")
    assert "--enable-bat" in refusal("-p", "bolt.data", "-o", "x", "app.bolt")
    run(CONVERT, "-p", "bolt.data", "-o", "/dev/null", "--heatmap=map", "app.bolt")
    assert "[hot text]" in Path("map-section-hotness.csv").read_text()


@pytest.mark.parametrize("block, is_stale", [("jmp 1b", True), ("nop", True), ("inc %eax", False)])
def test_a_block_that_bolt_drops_after_a_conditional_tail_call(block, is_stale):
    Path("app.s").write_text(TAIL_CALLER.format(block))
    app = build("app", "app.s", "-no-pie", "-Wl,--emit-relocs")
    dense = "--source=lookahead", "--overhead=100", "--depth=50"
    record(*dense, app)
    run("llvm-bolt-22", app, "-data=p2b-out/app.fdata", "-o", "app.bolt", "--enable-bat",
        "-reorder-blocks=ext-tsp")
    record(*dense, "--perf-data=bolt.data", "./app.bolt")
    convert("-p", "bolt.data", "app.bolt")
    perf2bolt("-p", "bolt.data", "-o", "theirs.fdata", "app.bolt")
    assert counts("out.fdata") == counts("theirs.fdata")
    log = run("llvm-bolt-22", app, "-data=out.fdata", "-o", "again")
    assert ("stale" in log.stdout + log.stderr) == is_stale
