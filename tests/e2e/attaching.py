"""Runs a program to attach to, and a recorder beside it."""
import contextlib
import os
import signal
import subprocess

from harness import RECORD, Output

WAYS = {"lookahead": ("--source=lookahead", "--overhead=20"),
        "bpf": ("--source=ip", "--tracker=bpf"),
        "perf": ("--source=ip", "--tracker=perf")}
PATIENCE = 120


class Service(subprocess.Popen):
    """tests/programs/service.c, or anything else that answers a line with "ok"."""

    def __init__(self, *command, **options):
        super().__init__([str(word) for word in command], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, text=True, **options)

    def expect_answer(self):
        assert self.stdout.readline() == "ok\n"

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.stdin, flush=True)
            self.expect_answer()
        return self

    def __exit__(self, *failure):
        self.kill()
        with contextlib.suppress(BrokenPipeError):
            super().__exit__(*failure)


class Recorder(subprocess.Popen):
    def __init__(self, *arguments, directory="p2b-out", prefix=(), wait=True):
        self.directory, self.said = directory, ""
        super().__init__([str(word) for word in (*prefix, RECORD, "-o", directory, *arguments)],
                         stderr=subprocess.PIPE, text=True, process_group=0)
        if wait:
            self.await_line("p2b-record: recording")

    def await_line(self, part):
        while part not in (line := self.stderr.readline()):
            self.said += line
            assert line and "no snapshot" not in line, self.said
        self.said += line

    def finish(self, by=signal.SIGINT, status=0):
        """With by=None it must end by itself."""
        if by:
            self.send_signal(by)
        assert self.wait(PATIENCE) == status, self.said + self.stderr.read()
        return Output(self.directory, subprocess.CompletedProcess(
            self.args, status, "", self.said + self.stderr.read()))

    def resume(self):
        """After a SIGSTOP. Returns once it has dealt with its backlog."""
        self.send_signal(signal.SIGCONT)
        for _ in range(2):
            self.snapshot()

    def snapshot(self):
        self.send_signal(signal.SIGUSR1)
        self.await_line("wrote a snapshot")

    def await_samples(self, name, work, rounds=30):
        """Repeats `work` until that binary has a few samples. In an emulator, one window can take
        so long that a fixed amount of work gets none."""
        for _ in range(rounds):
            work()
            self.snapshot()
            if Output(self.directory).binaries.get(name, {}).get("samples", 0) >= 3:
                return
        raise AssertionError(f"{name} is not being sampled: {Output(self.directory).summary}")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def __exit__(self, *failure):
        self.kill()
        super().__exit__(*failure)


def status_field(pid, name):
    with open(f"/proc/{pid}/status") as status:
        return next(line.split()[1] for line in status if line.startswith(f"{name}:"))


def children_of(pid):
    children = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError), \
                open(f"/proc/{pid}/task/{thread}/children") as listing:
            children += map(int, listing.read().split())
    return children
