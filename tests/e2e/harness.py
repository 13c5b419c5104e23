"""Builds small programs, records them, and reads what p2b-record wrote."""
import collections
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("P2B_BUILD", ROOT / "build")).resolve()
RECORD = BUILD / "p2b-record"
PROGRAMS = ROOT / "tests/programs"
SOURCES = ["ip", "lookahead"]


def give_up(reason):
    (pytest.fail if os.environ.get("P2B_NO_SKIPS") else pytest.skip)(reason)


def shared_folder():
    folder = Path(os.environ.get("P2B_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        give_up(f"the public workloads are not in {folder}")
    return folder


def run(*command, status=0, timeout=240, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def from_conda_forge(folder, package, program):
    """The path of a program that Debian lacks, which is installed when first needed."""
    prefix = ROOT / "build" / folder
    if not (prefix / program).exists():
        if not shutil.which("micromamba"):
            give_up(f"{package} is installed with micromamba, which is not here")
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *package.split(),
            timeout=1200)
    return prefix / program


def with_packages(script, *arguments):
    """Runs shell code that has the functions of tools/packages.sh."""
    run("bash", "-ec", f". tools/packages.sh; {script}", "bash", *arguments, cwd=ROOT, timeout=1200)


def build(output, *arguments, compiler="gcc"):
    """Arguments that end in .c or .cpp name files in tests/programs."""
    output = Path(output).absolute()
    output.parent.mkdir(parents=True, exist_ok=True)
    words = [PROGRAMS / word if word.endswith((".c", ".cpp")) else word for word in arguments]
    run(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", *words, "-o", output)
    return output


def build_hot(output, function="hot_function", *flags):
    return build(output, "hot.c", f"-DHOT={function}", *flags)


def denying(*calls):
    """The start of a command under which these system calls fail, as in a container."""
    return build("deny", "deny.c"), ",".join(map(str, calls))


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def wait_until(condition, seconds=20, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


def contents(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def stop_and_continue_at(function, pid):
    """Sends SIGTSTP, then SIGCONT when the process has got as far as that function."""
    steps = [f"break {function}", f"shell kill -TSTP {pid}", "continue", f"shell kill -CONT {pid}",
             "detach"]
    said = run("gdb", "-nx", "-batch", "-p", pid, *(f"-ex={step}" for step in steps)).stdout
    assert re.search(r"Breakpoint 1(\.\d+)?, ", said), said


def fdata_lines(path):
    """The fields of each record, with names still escaped."""
    lines = Path(path).read_text().splitlines()
    return [re.findall(r"(?:\\.|[^ ])+", line) for line in lines if not line.startswith("no_lbr")]


class Output:
    """An output directory, and the run that wrote it."""

    def __init__(self, directory, done=None):
        self.directory = Path(directory)
        self.stdout, self.stderr = (done.stdout, done.stderr) if done else ("", "")
        assert "still holds the profiles of an earlier run" not in self.stderr
        self.summary = json.loads((self.directory / "summary.json").read_text())
        self.binaries = {row["name"]: row for row in self.summary["binaries"]}
        for kind in ("samples", "branches"):
            totals = self.summary[kind]
            assert totals["seen"] == totals["used"] + sum(totals["dropped"].values())

    def files(self, pattern="*"):
        return sorted(path.name for path in self.directory.glob(pattern))

    def shares(self, name):
        """By function, less the number of a local one: mold makes all unexported names local."""
        counts = collections.Counter()
        for fields in fdata_lines(self.directory / f"{name}.fdata"):
            counts[fields[1].partition("/")[0]] += int(fields[-1])
        return {function: count / sum(counts.values()) for function, count in counts.items()}

    def assert_hot(self, name, function, share=0.0):
        """Nearly all of the binary's profile is that function; and it has that share of all."""
        assert self.shares(name).get(function, 0) > 0.9, self.shares(name)
        row = self.binaries[name]
        # A short run has few windows, and the first may fall in the loader.
        but_for_one = (row["samples"] + 1) / self.summary["samples"]["used"]
        assert max(row["share"], but_for_one * ("windows" in self.summary)) >= share, self.summary

    def suggested_command(self):
        return self.stderr.partition("next:\n")[2].splitlines()[0]


def record(*arguments, directory="p2b-out", prefix=(), **options):
    return Output(directory, run(*prefix, RECORD, "-o", directory, *arguments, **options))
