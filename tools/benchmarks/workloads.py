"""The public workloads, and the tools that record, optimise and compare them."""
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("P2B_SHARED", ROOT.parent / "shared"))
RECORD = ROOT / "build/p2b-record"
SCRATCH = ROOT / "build/bench"
NAMES = ["sqlite", "python", "clang"]

Word = str | Path


def run(*command: Word) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"bench: {shlex.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done


def need(*packages: str) -> None:
    run("bash", "-ec", '. tools/packages.sh; need "$@"', "bash", *packages)


def from_conda_forge(folder: str, package: str, program: str) -> Path:
    """The path of a program that Debian lacks, which is installed when first needed."""
    prefix = ROOT / "build" / folder
    if not (prefix / program).exists():
        if not shutil.which("micromamba"):
            sys.exit(f"bench: {package} comes from conda-forge; install micromamba first")
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package)
    return prefix / program


def compiled(source: Path, *flags: str) -> Path:
    output = SCRATCH / source.stem
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        run("gcc", "-O2", "-D_GNU_SOURCE", *flags, source, "-o", output)
    return output


def race(commands: list[list[Word]], rounds: int) -> list[tuple[float, str]]:
    """For each but the first, its gain over that, as a percentage and as text."""
    if len({run(*command).stdout for command in commands}) != 1:
        sys.exit(f"bench: an optimised build printed another checksum than {commands[0][0]}")
    log = run(SHARED / "tools/race", "-n", str(rounds),
              *(shlex.join(map(str, command)) for command in commands)).stdout
    return [(float(gain), text) for text, gain in re.findall(r"^((\S+)% \(.*?\))", log, re.M)]


def overlaps(binary: Path, reference: Path, profiles: Sequence[Path]) -> list[tuple[float, float]]:
    """Overlap and direction of each."""
    log = run(SHARED / "tools/edge-overlap", binary, reference, *profiles).stdout
    return [(float(a), float(b)) for a, b in re.findall(r"overlap (\S+) direction (\S+)", log)]


def set_up(build: bool = True) -> None:
    if not SHARED.is_dir():
        sys.exit(f"bench: the workloads are not in {SHARED}; set P2B_SHARED to their folder")
    os.chdir(ROOT)
    run("bash", "-ec", ". tools/packages.sh\n"
        "need_to_build bolt-22 libbolt-22-dev linux-perf util-linux")
    if build:
        run("bash", "-ec", ". tools/packages.sh; build build")
    SCRATCH.mkdir(parents=True, exist_ok=True)


class Workload:
    def __init__(self, name: str) -> None:
        self.name = name
        self.binary = ROOT / "build/workloads" / name
        self.folder = SHARED / "workloads" / name
        if not self.binary.exists():
            run(self.folder / "make.sh", self.binary.parent)

    def path(self, label: str) -> Path:
        return SCRATCH / f"{self.name}.{label}"

    def command(self, data: str = "train", binary: Path | None = None) -> list[Word]:
        return [self.folder / "run.sh", binary or self.binary, data]

    def record(self, label: str, *options: Word) -> Path:
        """Records one run of the training input, and returns the .fdata file."""
        run(RECORD, "-q", "-o", self.path(label), *options, "--", *self.command())
        return self.path(label) / f"{self.name}.fdata"

    def is_current(self, made: Path) -> bool:
        return made.exists() and made.stat().st_mtime >= self.binary.stat().st_mtime

    def counts_path(self, conservative: bool) -> Path:
        return self.path("conservative.fdata" if conservative else "instrumented.fdata")

    def instrumented(self, conservative: bool) -> Path:
        """Kept until the binary changes, as it takes minutes. Each run rewrites its profile."""
        counts = self.counts_path(conservative)
        counting, unfinished = counts.with_suffix(".counting"), self.path("unfinished")
        if not self.is_current(counting):
            run("llvm-bolt-22", self.binary, "-instrument", f"-instrumentation-file={counts}",
                f"-conservative-instrumentation={int(conservative)}", "-o", unfinished)
            unfinished.rename(counting)
        return counting

    def instrumented_profile(self, conservative: bool) -> Path:
        if not self.is_current(self.counts_path(conservative)):
            run(*self.command(binary=self.instrumented(conservative)))
        return self.counts_path(conservative)

    def optimise(self, label: str, profile: Path, flags: list[str] | None = None,
                 extra: Sequence[str] = ()) -> Path:
        """With the workloads' usual flags, unless others are given."""
        output = self.path(f"{label}.bolt")
        if flags is None:
            run(SHARED / "workloads/bolt.sh", self.binary, profile, output, *extra)
        else:
            run("llvm-bolt-22", self.binary, "-data", profile, "-o", output, *flags)
        return output

    def race(self, binaries: list[Path], rounds: int) -> list[tuple[float, str]]:
        """For each, its gain over the original on the test input, as a percentage and as text."""
        return race([self.command("test", binary) for binary in [self.binary, *binaries]], rounds)

    def overlaps(self, profiles: list[Path]) -> list[tuple[float, float]]:
        return overlaps(self.binary, self.instrumented_profile(conservative=True), profiles)


def summary_of(directory: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads((directory / "summary.json").read_text())
    return summary
