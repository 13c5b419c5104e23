"""Look-ahead stops threads as often as it can here, and the programs must not notice."""
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from attaching import children_of
from harness import PROGRAMS, RECORD, build, denying, record, run, state_of, wait_until
from torturing import LIFECYCLES, PERF_EVENT_OPEN, RELENTLESS, SERVERS, torture

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torture")
    return {name: build(folder / name, f"{name}.c")
            for name in ("lifecycle", "calls", "threads", "no_strays", "bystanders")}


@pytest.mark.parametrize("case", LIFECYCLES)
def test_lifecycle(programs, case, stopping):
    windows = torture(programs["lifecycle"], case, stopping, 1200)
    # On a slow machine, most of these threads are gone before they can be stopped.
    assert windows["taken"] > 0 or windows["skipped"]["in_system_call"] > 0
    assert windows["taken"] + sum(windows["skipped"].values()) > 10
    assert windows["stopped_us"] < 1200000 * windows["workers"]
    assert not {"not_permitted", "traced_by_another"} & set(windows["skipped"])


def test_thread_under_a_debugger_is_left_alone(programs, stopping):
    windows = torture(programs["lifecycle"], "under_a_debugger", stopping)
    assert windows["skipped"]["traced_by_another"] > 10


@pytest.mark.parametrize("case", SERVERS)
def test_calls_are_undisturbed(programs, case, stopping):
    windows = torture(programs["calls"], case, stopping)
    # The timer waits in vain for a thread that all but never leaves the kernel.
    waited = not stopping and windows["skipped"].get("not_running", 0) > 100
    assert windows["stopped_us"] > 1000 or waited


@pytest.mark.parametrize("case, way", [("handles_one", "timer"), ("handles_both", "preemption"),
                                       ("blocks_all", "preemption"),
                                       ("waits_for_all", "preemption")])
def test_no_signal_is_raised_that_the_program_has_a_use_for(programs, case, way):
    prefix = ("env", "--block-signal") if case.endswith("_all") else ()
    stops = torture(programs["no_strays"], case, prefix)["stopped_by"]
    assert stops[way] > 0.9 * sum(stops.values()) > 10


def test_a_childs_end_trips_no_filter_in_another_thread(programs, stopping):
    output = record("--source=lookahead", programs["bystanders"], "filtered_sleeper", 1500,
                    prefix=stopping)
    windows = output.summary["windows"]
    assert output.stdout == "ok\n" and windows["taken"] and windows["skipped"]["filtered_parent"]
    assert "seccomp filter" in output.stderr


def test_nor_does_it_when_the_filter_comes_within_a_window(programs, stopping):
    script = f"for i in $(seq 40); do {programs['bystanders']} filtered_sleeper 10 || exit; done"
    assert record("--source=lookahead", "sh", "-c", script, prefix=stopping).stdout == "ok\n" * 40


def filtered_parent(*arguments, prefix=()):
    return record("--source=lookahead", "/usr/bin/python3", PROGRAMS / "filtered_parent.py",
                  *arguments, prefix=prefix)


def test_a_parent_is_sampled_if_its_filter_lets_sleeps_go_on(root):
    windows = filtered_parent().summary["windows"]
    assert windows["taken"] and "filtered_parent" not in windows["skipped"]


def test_a_parent_is_left_alone_if_its_filter_does_not(root):
    assert filtered_parent("restart_syscall").summary["windows"]["skipped"]["filtered_parent"] > 20


def test_a_profile_that_lacks_a_parent_is_biased():
    output = filtered_parent("restart_syscall", prefix=denying(PERF_EVENT_OPEN))
    flaws = output.summary["binaries"][0]["check"]["flaws"]
    assert any("a stop might have harmed" in flaw for flaw in flaws)


def test_a_wait_that_a_window_entered_keeps_its_timeout(programs):
    # Preemption traces the thread only within windows, which see each call begin.
    output = record("--source=lookahead", "--overhead=100", "--depth=65536", programs["bystanders"],
                    "late_signal", 2500, prefix=denying(PERF_EVENT_OPEN))
    late, waits = map(int, output.stdout.split()[:2])
    assert output.summary["windows"]["calls_mended"] > waits / 10 >= late


@pytest.mark.parametrize("sanitizer", ["address,undefined", "leak", "thread"])
def test_sanitizer_builds_pass(sanitizer):
    app = build("app", "threads.c", f"-fsanitize={sanitizer}")
    # Old ThreadSanitizer runtimes cannot start under wide address randomisation.
    script = "for i in $(seq 15); do setarch -R ./app four_alike 60 || exit; done"
    output = record(*RELENTLESS, "sh", "-c", script)
    assert output.stdout == "ok\n" * 15 and "Sanitizer:" not in output.stderr
    assert output.binaries[app.name]["branches"] > 0


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("program, case",
                         [("lifecycle", "signal_storm"), ("threads", "four_alike")])
def test_killing_the_collector_leaves_the_program_running(programs, program, case, stopping):
    moments = random.Random(1)
    for _ in range(6):
        command = [*stopping, RECORD, "-q", *RELENTLESS[:2], programs[program], case, "300"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as collector:
            wait_until(lambda: len(children_of(collector.pid)) >= 3)
            time.sleep(0.05 + moments.random() / 10)
            children = children_of(collector.pid)
            collector.kill()
            assert collector.communicate(timeout=20)[0] == "ok\n"
        wait_until(lambda: all(map(has_ended, children)))


def sandbox_of(collector):
    def find():
        return [child for child in children_of(collector.pid)
                if Path(f"/proc/{child}/comm").read_text() == "p2b-sandbox\n"
                and "Seccomp:\t2" in Path(f"/proc/{child}/status").read_text()]
    # Until the first worker starts, the death of the sandbox would be a failure to start.
    wait_until(lambda: len(os.listdir(f"/proc/{collector.pid}/task")) > 1 and find())
    return find()[0]


def test_sandbox_has_no_rights_and_is_replaced(hot):
    with subprocess.Popen([RECORD, "--source=lookahead", hot, "1500"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as collector:
        sandbox = sandbox_of(collector)
        status = Path(f"/proc/{sandbox}/status").read_text()
        assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
        os.kill(sandbox, signal.SIGKILL)
        stdout, stderr = collector.communicate()
    assert (collector.returncode, stdout) == (0, "done\n")
    assert "1 windows were lost" in stderr and "hot.fdata" in stderr


def test_cpp_exceptions():
    output = record("--source=lookahead", "--overhead=20",
                    build("app", "throws.cpp", "-static", compiler="g++"))
    assert output.stdout == "50000\n"
    assert output.summary["windows"]["full_depth_share"] > 0.9
    assert "__gxx_personality_v0" in output.shares("app")


def test_go(tmp_path):
    run("go", "build", "-o", "app", PROGRAMS / "primes.go",
        env={**os.environ, "GOCACHE": str(tmp_path / "cache"), "HOME": str(tmp_path)})
    output = record("--source=lookahead", "--overhead=20", "./app")
    assert output.stdout == f"{8 * 78498}\n"
    output.assert_hot("app", "main.countPrimes", share=0.9)


def test_jvm():
    run("javac", "-d", ".", PROGRAMS / "Words.java")
    output = record("--source=lookahead", "--overhead=20", "java", "Words")
    assert output.stdout == "5003\n"
    samples = output.summary["samples"]
    assert samples["dropped"]["outside_elf_files"] > 0.3 * samples["seen"]
    assert output.binaries["libjvm.so"]["branches"] > 0
    assert "outside ELF files" in output.stderr
