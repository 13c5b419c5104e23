"""p2b-record --spool. Selection by cgroup and pod is tested in the guest."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from attaching import children_of
from benchmarks.pieces import read_parts
from converting import summary_of
from harness import RECORD, ROOT, build_id, run, wait_until

DENSE = ("--source=lookahead", "--overhead=20")


def pieces(spool="spool"):
    return sorted(Path(spool).glob("*.piece"))


def metrics(path="spool/p2b.prom"):
    return {name: float(value)
            for name, value in re.findall(r"^p2b_(\S+) (\S+)$", Path(path).read_text(), re.M)}


@pytest.fixture
def busy(hot):
    with subprocess.Popen([hot, "60000"]) as process:
        yield process.pid
        process.kill()


@pytest.fixture
def spooling():
    running = []

    def start(*arguments):
        running.append(subprocess.Popen([RECORD, "--spool=spool", *map(str, arguments)],
                                        stderr=subprocess.PIPE, text=True))
        return running[-1]
    yield start
    for process in running:
        process.kill()
        process.wait()
        process.stderr.close()


def test_each_piece_holds_only_what_is_new(hot, source):
    began = time.monotonic()
    run(RECORD, "--spool=spool", "--snapshot-every=0.3", "--label=ring=canary",
        *(DENSE if source == "lookahead" else ["--source=ip"]), hot, 1400, "an-argument",
        env={**os.environ, "SECRET": "a-password"})
    seconds = time.monotonic() - began
    assert 3 <= len(pieces()) <= seconds / 0.3 + 1 and not Path("p2b-out").exists()
    assert sorted(os.listdir("spool")) == [*(path.name for path in pieces()), "p2b.prom"]
    summary = summary_of("-p", "spool", hot)
    assert summary["samples"]["used"] == metrics()["samples_total"] > 0
    assert 1300 < summary["wall_ms"] < 1000 * seconds
    assert metrics()["pieces_written_total"] == metrics()["spool_pieces"] == len(pieces())
    part = next(part for part in read_parts(pieces()[1]) if part.names == ["hot"])
    assert part.build_id == build_id(hot)
    assert part.labels.items() >= {("host", os.uname().nodename), ("ring", "canary")}
    assert not any(re.search(b"an-argument|a-password", path.read_bytes()) for path in pieces())
    run(ROOT / "build/prometheus/usr/bin/promtool", "check", "metrics",
        input=Path("spool/p2b.prom").read_text())


def test_nothing_is_left_in_place_between_bursts(busy, spooling, source):
    recorder = spooling(f"--source={source}", "--duty=200ms/1s", "-p", busy)
    seen = []
    while len(pieces()) < 3:
        seen.append(bool(children_of(recorder.pid)))
        assert len(seen) < 3000 and len(os.listdir(f"/proc/{recorder.pid}/fd")) < 10
        time.sleep(0.01)
    assert 0 < sum(seen) / len(seen) < 0.6
    recorder.terminate()
    assert recorder.communicate()[1].count("source " + source) == 1 and recorder.returncode == 0


@pytest.mark.alone
def test_hosts_weigh_by_cpu_time_whatever_their_rate_and_duty(busy, hot):
    def weight(host, *options):
        run(RECORD, "--spool", host, "--source=lookahead", *options, "-d", 2, "-p", busy)
        return summary_of("-p", host, hot)["binaries"][0]["executions"]
    steady = weight("steady", "--overhead=20")
    assert 0.6 < weight("sparse", "--overhead=3") / steady < 1.6
    assert 0.6 < weight("bursts", "--overhead=20", "--duty=250ms/1s") / steady < 1.6


def test_the_last_counts_are_kept_at_the_end(busy, spooling):
    recorder = spooling(*DENSE, "-p", busy)
    recorder.stderr.readline(), recorder.stderr.readline()
    wait_until(lambda: recorder.send_signal(signal.SIGUSR1) or time.sleep(0.2) or pieces())
    time.sleep(0.5)
    before = len(pieces())
    recorder.terminate()
    assert recorder.wait() == 0 and len(pieces()) == before + 1


def test_it_ends_with_its_target(hot):
    with subprocess.Popen([hot, "700"]) as target:
        run(RECORD, "--spool=spool", *DENSE, "--duty=100ms/200ms", "-p", target.pid, timeout=30)
    assert pieces()


def test_a_killed_recording_is_counted_and_another_starts(busy, spooling):
    recorder = spooling(*DENSE, "--duty=500ms/500ms", "-p", busy)
    wait_until(pieces)
    time.sleep(0.2)
    os.kill(children_of(recorder.pid)[0], signal.SIGKILL)
    wait_until(lambda: metrics()["failures_total"] == 1)
    before = len(pieces())
    wait_until(lambda: len(pieces()) > before)


def test_a_full_spool_drops_its_oldest_pieces(hot):
    Path("spool").mkdir()
    for name in ("20200101T000000Z-a-0.piece", "20200102T000000Z-a-1.piece", "not-ours"):
        Path("spool", name).write_bytes(bytes(512 << 10))
    Path("precious").write_bytes(bytes(2 << 20))
    Path("spool/19990101T000000Z-link.piece").symlink_to("../precious")
    Path("spool/p2b.prom").symlink_to("../precious")
    run(RECORD, "--spool=spool", "--spool-limit=1M", *DENSE, hot, 300)
    assert [path.name[:8] for path in pieces()[:2]] == ["19990101", "20200102"]
    assert (metrics()["pieces_dropped_total"], metrics()["spool_pieces"]) == (1, 2)
    assert Path("spool/not-ours").exists() and Path("precious").read_bytes() == bytes(2 << 20)


@pytest.mark.parametrize("words, complaint", [
    (["--duty=10s/10m", "-a"], "--duty needs --spool"),
    (["--spool=s", "--duty=10", "-p1"], "such as 10s/10m"),
    (["--spool=s", "--duty=7s/1m", "-p1"], "whole multiple"),
    (["--spool=s", "--duty=1s/1m", "true"], "run no program"),
    (["--spool=s", "--format=llvm", "true"], "pieces only"),
    (["--spool=s", "--label=colour", "true"], "KEY=VALUE"),
    (["--spool=s", "--pod-label=a=b"], "needs --pods"),
    (["--spool=s", "--pod-label=a=b", "--pods=/etc/passwd"], "no list of pods"),
    (["--spool=s", "--metrics=precious.txt", "true"], "ends in .prom"),
    (["--spool=/proc/s", "true"], "cannot use /proc/s as the spool"),
    (["--spool=s", "--cgroup="], "this one is empty"),
    (["--spool=s"], "no program to run")])
def test_bad_options(words, complaint):
    assert complaint in run(RECORD, *words, status=125).stderr
