"""Snapshots, and the bounds on memory and descriptors."""
import fcntl
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from attaching import Recorder, Service, status_field
from harness import RECORD, Output, build_hot, wait_until


def test_a_crash_leaves_the_last_snapshot(way, service):
    with Service(service).tell("thread") as app, \
            Recorder(*way, "-p", app.pid, "--snapshot-every=0.2") as recorder:
        summary = Path("p2b-out/summary.json")
        wait_until(lambda: summary.exists() and Output("p2b-out").summary["wall_ms"] >= 600)
        recorder.kill()
    output = Output("p2b-out")
    output.assert_hot("service", "in_thread")
    assert output.summary["ended_by"] is None
    assert harness.record("--append", "true").summary["runs"] == 2


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_snapshots_neither_lose_nor_repeat_samples(service, append):
    with Service(service).tell("") as app, \
            Recorder("--source=ip", "-p", app.pid, directory="plain") as reference, \
            Recorder("--source=ip", "-p", app.pid, "--snapshot-every=0.05", *append) as recorder:
        app.tell("spin 1000")
        expected, output = reference.finish(), recorder.finish()
    assert output.binaries["service"]["samples"] == pytest.approx(
        expected.binaries["service"]["samples"], rel=0.03)
    assert output.summary["runs"] == 1
    output.assert_hot("service", "in_main")


def test_sampling_goes_on_while_a_snapshot_waits(service):
    with Service(service).tell("") as app, \
            Recorder("--source=ip", "-F", 15000, "-p", app.pid) as recorder:
        os.sched_setaffinity(app.pid, [min(os.sched_getaffinity(0))])
        directory = os.open("p2b-out", os.O_RDONLY)
        fcntl.flock(directory, fcntl.LOCK_EX)
        recorder.send_signal(signal.SIGUSR1)
        app.tell("spin 1000")  # twice what a ring holds
        os.close(directory)
        recorder.await_line("wrote a snapshot")
        summary = recorder.finish().summary
    assert summary["records"]["lost"] < 0.1 * summary["samples"]["seen"]


def test_a_failed_snapshot_loses_nothing(service):
    with Service(service).tell("") as app, \
            Recorder("--source=ip", "--append", "-p", app.pid) as recorder:
        app.tell("spin 400")
        os.rmdir("p2b-out")
        Path("p2b-out").touch()
        time.sleep(0.2)
        recorder.send_signal(signal.SIGUSR1)
        recorder.await_line("error: snapshot")
        os.remove("p2b-out")
        assert recorder.finish().binaries["service"]["samples"] > 1000


def test_sigusr1_is_not_passed_to_the_program(source, service):
    with Service(RECORD, f"--source={source}", service, stderr=subprocess.DEVNULL) as both:
        both.tell("spin 300").send_signal(signal.SIGUSR1)
        wait_until(Path("p2b-out/summary.json").exists)
        Output("p2b-out").assert_hot("service", "in_main")
        both.tell("spin 1").stdin.close()
        assert both.wait() == 0


def test_memory_and_descriptors_stay_flat(tracker, service, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0:malloc_context_size=0")
    original = build_hot("original", "hot_function", "-Wl,--build-id=none")

    def churn(app, recorder, names):
        for name in names:
            app.tell(f"run 1 {shutil.copy(original, f'./copy{name}')}")
        app.tell("run 1000 /bin/true")
        time.sleep(1.2)
        return recorder.descriptors(), int(status_field(recorder.pid, "VmRSS"))

    with Service(service).tell("") as app, Recorder(*tracker, "-p", app.pid) as recorder:
        # Only files with samples stay open, and the first round must reach their limit of 256.
        descriptors, memory = churn(app, recorder, range(700))
        later_descriptors, later_memory = churn(app, recorder, range(700, 800))
        output = recorder.finish()
    assert later_descriptors <= descriptors + 5 and later_memory < memory + 2048
    copies = [row for name, row in output.binaries.items() if name.startswith("copy")]
    assert len(copies) > 280 and sum(not row["files"] for row in copies) < 16


def test_reaching_max_memory_is_reported_even_when_quiet():
    Path("program.cpp").write_text("#include <regex>\nstd::regex r(\"a\");\n")
    output = harness.record("-q", "--source=lookahead", "--overhead=100", "--max-memory=1M",
                            "g++", "-O2", "-c", "program.cpp")
    assert "reached --max-memory (1 MiB)" in output.stderr
    assert output.summary["ended_by"] == "max_memory"
    assert output.binaries["cc1plus"]["files"] and Path("program.o").exists()
