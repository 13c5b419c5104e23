"""Long recordings of a parallel build and of a server: nothing grows, and nothing goes missing."""
import contextlib
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .report import show
from .workloads import RECORD, ROOT, SCRATCH, Word, need, run, summary_of

MINUTES, THREADS, RATE = 10, 200, 2000
SOURCES = {"lookahead": ["--source=lookahead"], "ip, bpf": ["--source=ip", f"-F{RATE}"],
           "ip, perf": ["--source=ip", f"-F{RATE}", "--tracker=perf"]}
SERVER = """
import http.server, json, random, time, zlib
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def log_message(self, *_): pass
    def do_GET(self):
        time.sleep(random.random())
        body = zlib.compress(json.dumps(list(range(5000))).encode())
        self.send_response(200); self.send_header("Content-Length", len(body)); self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer.request_queue_size = 1000
http.server.ThreadingHTTPServer.handle_error = lambda *_: None
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@contextlib.contextmanager
def started(*command: Word) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def user_seconds(pid: int) -> float:
    """With its descendants, living or not."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return ((int(fields[11]) + int(fields[13])) / os.sysconf("SC_CLK_TCK")
                + sum(user_seconds(int(child)) for child in children))
    return 0


def usage_of(pid: int) -> tuple[float, int]:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1e6, len(os.listdir(f"/proc/{pid}/fd"))


class Watch:
    """One recorder, and what it used each second."""

    def __init__(self, stack: contextlib.ExitStack, name: str, source: str, pid: int) -> None:
        self.name, self.source, self.pid = name, source, pid
        self.directory = SCRATCH / f"soak.{name}.{source}"
        self.usage: list[tuple[float, int]] = []
        self.recorder = stack.enter_context(started(
            RECORD, "-q", "-o", self.directory, *SOURCES[source], "--snapshot-every=60",
            "-p", str(pid), "--children"))
        self.seconds_before = user_seconds(pid)

    def report(self, seconds: float) -> None:
        def say(figure: str, value: str, target: str = "", met: bool = True) -> None:
            show(self.name, f"{self.source}: {figure}", value, target, met)

        for index, figure in enumerate(("MB", "descriptors")):
            medians = [statistics.median(row[index] for row in self.usage[start:start + 60])
                       for start in range(0, len(self.usage), 60)]
            say(f"{figure} by minute", " ".join(f"{value:.0f}" for value in medians) + " ",
                "flat", medians[-1] <= 1.1 * max(medians[:MINUTES // 2]))
        summary = summary_of(self.directory)
        samples, lost = summary["samples"], summary.get("records", {}).get("lost", 0)
        adds_up = samples["used"] == sum(row["samples"] for row in summary["binaries"]) and all(
            totals["seen"] == totals["used"] + sum(totals["dropped"].values())
            for totals in (summary[kind] for kind in ("samples", "branches", "ranges")))
        say("seen, used, lost", f"{samples['seen']}, {samples['used']}, {lost}", "add up", adds_up)
        say("dropped", str(samples["dropped"]))
        if summary["source"] == "ip":
            share = 100 * (samples["seen"] + lost) / RATE / (seconds - self.seconds_before)
            say("% of the target's user time", f"{share:.1f}")


def measure(_rounds: int) -> None:
    need("wrk")
    folder = SCRATCH / "soak.build"
    run("cmake", "-S", ROOT, "-B", folder)
    with contextlib.ExitStack() as stack:
        builder = stack.enter_context(started(
            "sh", "-c", 'while cmake --build "$0" --clean-first -j4 >/dev/null; do :; done',
            folder))
        server = stack.enter_context(started("/usr/bin/python3", "-c", SERVER))
        assert server.stdout
        load = stack.enter_context(started("wrk", "-t1", f"-c{THREADS}", "-d1h", "--timeout=60s",
                                           f"http://127.0.0.1:{server.stdout.readline().strip()}/"))
        watches = [Watch(stack, name, source, target.pid) for source in SOURCES
                   for name, target in (("build", builder), ("server", server))]
        for _ in range(60 * MINUTES):
            time.sleep(1)
            for watch in watches:
                watch.usage.append(usage_of(watch.recorder.pid))
        seconds = [user_seconds(watch.pid) for watch in watches]
        show("server", "threads", str(len(os.listdir(f"/proc/{server.pid}/task"))))
        for process in (load, *(watch.recorder for watch in watches)):
            process.send_signal(signal.SIGINT)
        log = load.communicate()[0]
        outcome = re.findall(r"\d+ requests|Socket errors.*|Non-2xx.*", log)
        show("server", "requests", "; ".join(outcome), "none fails", len(outcome) == 1)
        show("build", "still building", str(builder.poll() is None))
        for watch, total in zip(watches, seconds):
            show(watch.name, f"{watch.source}: exit status", str(watch.recorder.wait()))
            watch.report(total)
