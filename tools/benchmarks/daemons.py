"""Redis and memcached: built from Debian's source, started on loopback, and put under load."""
import contextlib
import hashlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .workloads import ROOT, SCRATCH, Word, compiled, run

SOURCES = ROOT / "tools/benchmarks/serving"
CACHE = Path(os.environ.get("P2B_SERVERS", ROOT / "build/servers")).resolve()
PATIENCE_SECONDS = 20
TRAINING_SECONDS = 10


@dataclass(frozen=True)
class Kind:
    options: tuple[str, ...]  # the port follows
    once_a_request: tuple[str, ...]


KINDS = {
    "redis": Kind(("--bind", "127.0.0.1", "--save", "", "--port"),
                  ("readQueryFromClient", "call", "setCommand", "addReply")),
    # memcached heeds --user only under root, where it will not start without it.
    "memcached": Kind(("--listen=127.0.0.1", "--threads=4", "--user=root", "--port"),
                      ("event_handler", "try_read_command_ascii", "process_command_ascii",
                       "resp_start", "tcp_sendmsg", "resp_finish")),
}


@dataclass(frozen=True)
class Running:
    pid: int
    port: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(server: Running) -> bool:
    """Another process may have taken the port since it was free, and must get none of our load."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listeners = {f"socket:[{row[9]}]" for row in rows
                 if row[1].endswith(f":{server.port:04X}") and row[3] == "0A"}
    try:
        return any(os.readlink(fd) in listeners for fd in Path(f"/proc/{server.pid}/fd").iterdir())
    except (FileNotFoundError, PermissionError):
        return False


class Server:
    def __init__(self, name: str) -> None:
        self.name, self.kind = name, KINDS[name]
        self.binary = CACHE / name
        if not self.binary.exists():
            print(f"bench: building {self.binary}", file=sys.stderr)
            CACHE.mkdir(parents=True, exist_ok=True)
            run(SOURCES / "make", name, self.binary)

    def path(self, label: str) -> Path:
        return SCRATCH / f"{self.name}.{label}"

    @contextlib.contextmanager
    def started(self, binary: Path, prefix: Sequence[Word] = ()) -> Iterator[Running]:
        """It listens on entry, and has exited cleanly afterwards. The prefix must end in exec."""
        port = free_port()
        log = binary.name + ".log"
        command: list[Word] = [*prefix, binary, *self.kind.options, str(port)]
        with (SCRATCH / log).open("w") as output, subprocess.Popen(
                command, cwd=SCRATCH, stdout=output, stderr=output) as process:
            try:
                running = Running(process.pid, port)
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not listens(running):
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"bench: {binary} did not start; see {SCRATCH / log}")
                    time.sleep(0.01)
                yield running
                process.terminate()
                if process.wait(PATIENCE_SECONDS):
                    sys.exit(f"bench: {binary} ended with status {process.returncode}; "
                             f"see {SCRATCH / log}")
            finally:
                process.kill()

    def load(self, servers: Sequence[Running], seconds: float, prefix: Sequence[Word] = ()) -> int:
        """Returns the number of requests that each server answered."""
        return int(run(*prefix, compiled(SOURCES / "load.c"), self.name, str(seconds),
                       *(str(server.port) for server in servers)).stdout)

    def instrumented_profile(self, conservative: bool, number: int = 0) -> Path:
        """Each number is a run of its own, which is kept until the binary or the load changes."""
        label = f"{'conservative' if conservative else 'instrumented'}{number}"
        version = hashlib.sha256(self.binary.read_bytes() + (SOURCES / "load.c").read_bytes()
                                 + str(self.kind.options).encode()).hexdigest()[:8]
        profile = CACHE / f"{self.name}.{version}.{label}.fdata"
        if not profile.exists():
            counting, counts = self.path("counting"), profile.with_suffix(f".{os.getpid()}")
            run("llvm-bolt-22", self.binary, "-instrument", f"-instrumentation-file={counts}",
                f"-conservative-instrumentation={int(conservative)}", "-o", counting)
            with self.started(counting) as running:
                self.load([running], TRAINING_SECONDS)
            counts.rename(profile)
        return profile
