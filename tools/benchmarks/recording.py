"""Look-ahead around a command or attached to a process, and the time that either takes."""
import contextlib
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .workloads import RECORD, Word, run, summary_of

SOURCE = "--source=lookahead"
STEADY = "--overhead=2"  # with no dense start
TIMED = ["bash", "-c", 'LC_ALL=C TIMEFORMAT="%3R %3U %3S"; time "$@"', "timed"]


@dataclass(frozen=True)
class Timing:
    """In seconds. The first two are the program's alone, and the next two add the recorder."""
    wall: float
    cpu: float
    whole_wall: float
    whole_cpu: float
    output: str

    @property
    def recorder_cpu(self) -> float:
        return self.whole_cpu - self.cpu


def recorder(directory: Path, *options: Word) -> list[Word]:
    return [RECORD, "-q", SOURCE, "-o", directory, *options, "--"]


def timed(command: Sequence[Word], prefix: Sequence[Word] = ()) -> Timing:
    done = run(*TIMED, *prefix, *TIMED, *command)
    wall, user, system, whole_wall, *whole_cpu = map(float, done.stderr.split()[-6:])
    return Timing(wall, user + system, whole_wall, sum(whole_cpu), done.stdout)


@contextlib.contextmanager
def background(command: Sequence[Word],
               folder: Path | None = None) -> Iterator[subprocess.Popen[str]]:
    """The process is killed on leaving, if it still runs."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def attached(pid: int, directory: Path, *options: Word) -> Iterator[None]:
    """The recorder has begun on entry, and has written its files afterwards."""
    shutil.rmtree(directory, ignore_errors=True)
    command: list[Word] = [RECORD, SOURCE, "-o", directory, *options, f"--pid={pid}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log = ""
        try:
            while "Ctrl-C ends it" not in log:
                line = process.stderr.readline()
                if not line:
                    sys.exit(f"bench: p2b-record did not attach to {pid}:\n{log}")
                log += line
            yield
        finally:
            process.send_signal(signal.SIGINT)
            log += process.stderr.read()
    if process.returncode:
        sys.exit(f"bench: p2b-record ended with status {process.returncode}:\n{log}")


def windows_of(directory: Path) -> dict[str, Any]:
    """A recording without windows would cost nothing, and so meet most targets."""
    windows: dict[str, Any] = summary_of(directory)["windows"]
    if not windows["taken"]:
        sys.exit(f"bench: the recording in {directory} has no windows; see its summary.json")
    return windows
