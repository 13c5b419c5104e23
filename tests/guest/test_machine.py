"""Whole machines, cgroups, CPUs that come and go, and rights."""
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from attaching import WAYS, Recorder, Service, status_field
from harness import RECORD, record, run, wait_until

CPU1 = "/sys/devices/system/cpu/cpu1/online"
PARANOIA = "/proc/sys/kernel/perf_event_paranoid"
FUNCTION_HOOKS = "/proc/sys/kernel/ftrace_enabled"


def assert_hottest(output, name, function):
    shares = output.shares(name)
    assert max(shares, key=shares.get) == function, shares


def test_all_processes(way, programs):
    with Service(programs / "service").tell("") as before, Recorder(*way, "-a") as recorder:
        recorder.await_samples("service", lambda: before.tell("spin 700"))
        recorder.await_samples("hot", lambda: run(programs / "hot", 700))
        output = recorder.finish()
    assert_hottest(output, "service", "in_main")
    assert_hottest(output, "hot", "hot_function")
    assert output.summary["target"] == "all processes"
    assert "unmapped" not in output.summary["samples"]["dropped"]


def test_cgroup(way, programs):
    group = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"))
    (group / "below").mkdir()
    with Service(programs / "service").tell("") as member, \
            Service(programs / "other").tell("") as newcomer:
        (group / "below/cgroup.procs").write_text(str(member.pid))
        with Recorder(*way, "--cgroup", f"/{group.name}") as recorder:
            recorder.await_samples("service", lambda: member.tell("spin 500"))
            member.tell(f"run 10 {programs / 'hot'}")
            newcomer.tell("thread 400")
            wait_until(lambda: status_field(newcomer.pid, "Threads") == "1")
            (group / "cgroup.procs").write_text(str(newcomer.pid))
            recorder.await_samples("other", lambda: newcomer.tell("spin 900"))
            member.kill()
            newcomer.kill()
            output = recorder.finish(by=None)
    assert_hottest(output, "service", "in_main")
    assert_hottest(output, "other", "in_other")
    assert "in_thread" not in output.shares("other")
    assert not any(name.startswith("python") for name in output.binaries)
    assert output.summary["ended_by"] == "exit"


def test_a_cgroup_of_threads_is_refused():
    group = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"), "threads")
    group.mkdir()
    (group / "cgroup.type").write_text("threaded")
    assert "name the domain above" in run(RECORD, "--cgroup", group, status=125).stderr


@pytest.mark.parametrize("tracker", ["bpf", "perf"])
def test_all_processes_from_inside_a_pid_namespace(tracker, programs):
    with Service(programs / "service").tell("thread"):
        output = record(*WAYS[tracker], "-a", programs / "hot", 500,
                        prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    assert_hottest(output, "hot", "hot_function")
    assert "service" not in output.binaries
    assert output.summary["samples"]["dropped"]["outside_pid_namespace"] > 100


def bpf_runs_for_a_bystander(calls):
    """By the kernel's own count."""
    def runs():
        loaded = json.loads(run("bpftool", "--json", "prog").stdout)
        return sum(program.get("run_cnt", 0) for program in loaded)
    before = runs()
    for _ in range(calls):
        os.getppid()
    return runs() - before


@pytest.mark.parametrize("allowed, asked, tracker", [(1, "auto", "bpf"), (0, "auto", "perf"),
                                                     (0, "bpf", "bpf")])
def test_bystanders_pay_only_on_request(allowed, asked, tracker, programs, setting):
    setting("/proc/sys/kernel/bpf_stats_enabled", 1)
    setting(FUNCTION_HOOKS, allowed)
    steps = ("wait", f"{programs}/libone.so:one", "relocate", "run", "wait")
    with Service(programs / "mover", 300, *steps) as app:
        app.expect_answer()
        with Recorder("--source=ip", f"--tracker={asked}", "-p", app.pid) as recorder:
            runs = bpf_runs_for_a_bystander(20000)
            app.tell("")
            output = recorder.finish()
    assert output.summary["tracker"] == tracker
    assert (runs > 1000) == (asked == "bpf") == ("slows every system call" in output.stderr)
    if tracker == "bpf":
        output.assert_hot("libone.so", "one")
    else:
        assert "hooks on its functions" in output.summary["tracker_reason"]


def test_bpf_follows_moved_code_and_mends_a_loss(programs):
    one, two = (f"{programs}/lib{name}.so:{name}" for name in ("one", "two"))
    steps = (one, "copy-back", "wait", "run", "wait", "flood", two, "relocate", "wait",
             "run", "relocate", "run", "wait")
    with Service(programs / "mover", 400, *steps) as app:
        app.expect_answer()
        with Recorder(*WAYS["bpf"], "-p", app.pid) as recorder:
            app.tell("")
            recorder.resume()
            recorder.send_signal(signal.SIGSTOP)
            app.tell("")
            recorder.resume()
            app.tell("")
            output = recorder.finish()
    assert output.summary["records"]["bpf_lost"] > 0
    # Not by share: an emulator that is short of CPU time loses ticks unevenly.
    for name in ("one", "two"):
        output.assert_hot(f"lib{name}.so", name)
        assert output.binaries[f"lib{name}.so"]["samples"] > 20


@pytest.mark.parametrize("target", ["-a", "-p"])
def test_a_cpu_that_comes_online(target, programs, setting):
    setting(CPU1, 0)
    with Service(programs / "service").tell("") as app, \
            Recorder(*WAYS["perf"], target, *[app.pid][:target == "-p"]) as recorder:
        for state in (1, 0, 1):
            Path(CPU1).write_text(str(state))
        os.sched_setaffinity(app.pid, [1])
        app.tell("spin 1200")
        output = recorder.finish()
    assert output.binaries["service"]["samples"] > 500
    assert ("a CPU came online" in output.stderr) == (target == "-a")


def test_a_cpu_that_is_offline_for_a_moment(programs):
    with Service(programs / "service").tell("") as app, Recorder(*WAYS["bpf"], "-a") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        for state in (0, 1):
            Path(CPU1).write_text(str(state))
        recorder.resume()
        os.sched_setaffinity(app.pid, [1])
        app.tell("spin 1200")
        assert recorder.finish().binaries["service"]["samples"] > 500


def test_an_ordinary_user(programs, as_nobody, setting):
    recorder, program = (shutil.copy(path, ".") for path in (RECORD, programs / "service"))

    def attempt(*words, status=125):
        return run(*as_nobody, recorder, "-d", "0.5", *words, status=status).stderr

    with Service(*as_nobody, program).tell("thread") as app:
        assert "perf_event_paranoid is 3 and must be 0" in attempt("-a")
        assert "source lookahead" in attempt("-p", app.pid, status=0)
        setting("/proc/sys/kernel/yama/ptrace_scope", 1)
        assert "Yama" in attempt("-p", app.pid)
        setting(PARANOIA, 2)
        assert "service.fdata" in attempt("-p", app.pid, status=0)
        assert "BPF is denied" in Path("p2b-out/summary.json").read_text()
        assert "kptr_restrict" in attempt("--kernel", "-p", app.pid)
        setting("/proc/sys/kernel/perf_event_mlock_kb", 0)
        as_nobody += ["prlimit", "--memlock=0"]
        assert "raise ulimit -l" in attempt("-p", app.pid)
