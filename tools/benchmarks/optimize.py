"""p2b-optimize with no options: its gain, its time to a profile, and its false alarms."""
import json
import subprocess
import sys
from typing import Any

from .recording import timed
from .report import show, spread
from .workloads import ROOT, SCRATCH, Word, Workload, need, run

OPTIMIZE = ROOT / "build/p2b-optimize"
NULL_TRIALS = 20
COPYING_BOLT = '#!/bin/sh\n[ "$1" = --version ] && exec echo LLVM version 22\ncp "$1" "$5"\n'


def optimize(*arguments: Word) -> dict[str, Any]:
    done = subprocess.run([OPTIMIZE, "--json", "--keep", SCRATCH / "optimize", *arguments],
                          stdin=subprocess.DEVNULL, capture_output=True, text=True)
    # 3 means that the result was slower, which is a figure too.
    if done.returncode not in (0, 3):
        sys.exit(f"bench: p2b-optimize failed:\n{done.stderr}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def gain(workload: Workload, rounds: int) -> None:
    name, output = workload.name, workload.path("optimized")
    output.unlink(missing_ok=True)
    report = optimize("-o", output, "--", *workload.command())
    training, timing = report["training"][0], report["steps"][0]["timing"]
    show(name, "training", f"{training['runs']} runs in {training['seconds']:.1f} s")
    show(name, "gain as it reports it, %", "{percent:+.1f} ({low:+.1f} to {high:+.1f})".format(
        **timing["gain"]) + f", {timing['pairs']} pairs" if timing else "not timed")
    if not output.exists():
        show(name, "share of instrumentation's gain", "dropped as slower", "97%", False)
        return
    instrumented = workload.optimise("instrumented", workload.instrumented_profile(False))
    (ours, our_text), (theirs, their_text) = workload.race([output, instrumented], rounds)
    show(name, "speed-up on the test input", our_text)
    show(name, "the same from instrumentation", their_text)
    show(name, "share of instrumentation's gain",
         f"{100 * ours / theirs:.0f}%" if theirs > 0 else "that is no gain", "97%",
         ours >= 0.97 * theirs)
    if name == "clang":
        counting = workload.path("timed.counting")
        seconds = timed(["llvm-bolt-22", workload.binary, "-instrument", "-o", counting,
                         f"-instrumentation-file={workload.path('timed.fdata')}"]).wall
        seconds += timed(workload.command(binary=counting)).wall
        show(name, "time to a profile, over instrumentation's",
             f"{training['seconds'] / seconds:.2f} (that takes {seconds:.0f} s)", "0.2 at most",
             training["seconds"] <= seconds / 5)


def against_itself(rounds: int) -> None:
    """Each trial times the demo's SQLite for `rounds` seconds, against a copy."""
    need("libsqlite3-dev")
    bolt, program = SCRATCH / "copying-bolt", SCRATCH / "runner"
    bolt.write_text(COPYING_BOLT)
    bolt.chmod(0o755)
    run("gcc", "-O2", ROOT / "tools/example/runner.c", "-o", program, "-l:libsqlite3.a", "-lm")
    command: list[Word] = ["sh", "-c", '"$0" 20 <"$1"', program, ROOT / "tools/example/library.sql"]
    options: list[Word] = ["--bolt", bolt, "--train-time=0.5", f"--measure-time={rounds}"]
    steps = [optimize(*options, "--", *command)["steps"][0] for _ in range(NULL_TRIALS)]
    gains = sum(step["faster"] for step in steps)
    show("itself", "pairs in a trial", spread([step["timing"]["pairs"] for step in steps], ".0f"))
    show("itself", f"trials of {NULL_TRIALS} that report a gain", str(gains), "1 at most",
         gains <= 1)
    show("itself", "those that report a loss", str(sum(not step["kept"] for step in steps)))
