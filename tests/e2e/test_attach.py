"""Recording processes that are running already."""
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from attaching import WAYS, Recorder, Service, children_of, status_field
from harness import (RECORD, build, build_hot, build_id, record, run, state_of,
                     stop_and_continue_at, wait_until)

pytestmark = pytest.mark.alone


def test_threads_and_children_born_before_and_after(way, service):
    with Service(service).tell("thread") as app, Recorder(*way, "-p", app.pid) as recorder:
        app.tell("child", "spin 600")
        output = recorder.finish()
        assert app.tell("spin 1").poll() is None and status_field(app.pid, "TracerPid") == "0"
    shares = output.shares("service")
    assert min(shares[name] for name in ("in_main", "in_thread", "in_child")) > 0.1, shares
    assert output.summary["target"] == f"pid {app.pid}" and output.summary["ended_by"] == "signal"
    assert "unmapped" not in output.summary["samples"]["dropped"]


def test_a_later_thread_and_a_later_program(way, service, hot):
    with Service(service).tell("") as app, Recorder(*way, "-p", app.pid) as recorder:
        app.tell("thread 300", f"run 300 {hot}")
        output = recorder.finish(signal.SIGTERM)
    assert output.shares("service")["in_thread"] > 0.5
    output.assert_hot("hot", "hot_function")


def test_earlier_children_need_asking_for(way, service):
    with Service(service).tell("child", "thread") as app:
        without = record(*way, "-p", app.pid, "-d", "0.4")
        assert "in_child" not in without.shares("service") and "--children" in without.stderr
        output = record(*way, "-p", app.pid, "--children", "-d", "0.4")
    assert output.shares("service")["in_child"] > 0.2
    assert output.summary["ended_by"] == "duration" and output.summary["wall_ms"] >= 400


def test_it_ends_with_the_last_target(way, service):
    with Service(service).tell("") as first, Service(service).tell("") as second, \
            Recorder(*way, "-p", f"{first.pid},{second.pid}\n{first.pid}") as recorder:
        first.kill()
        second.tell("spin 400")
        assert recorder.poll() is None
        second.kill()
        output = recorder.finish(by=None)
    output.assert_hot("service", "in_main")
    assert output.summary["ended_by"] == "exit"


def test_leader_gone_and_named_by_a_thread(way, service):
    with Service(service).tell("thread", "leave") as app:
        wait_until(lambda: state_of(app.pid) == "Z")
        thread = next(name for name in os.listdir(f"/proc/{app.pid}/task") if int(name) != app.pid)
        record(*way, "-p", thread, "-d", "0.3").assert_hot("service", "in_thread", share=0.9)


def test_binary_replaced_before_attaching(way, service):
    shutil.copy(service, "app")
    with Service("./app").tell("thread") as app:
        os.rename(build_hot("other", "impostor"), "app")
        output = record(*way, "-p", app.pid, "-d", "0.3")
    output.assert_hot("app", "in_thread", share=0.9)
    assert "has been replaced" in output.stderr


def test_two_thousand_threads_with_few_descriptors(way, service):
    with Service(service).tell("thread", "sleepers 2000") as app:
        output = record(*way, "-p", app.pid, "-d", "1", prefix=["prlimit", "--nofile=256"])
    output.assert_hot("service", "in_thread", share=0.9)


def test_threads_born_while_attaching_count_once(bpf, service):
    # Youngest first: the thread that starts the late ones has its events well before the sleepers.
    with Service(service).tell("sleepers 4000", "early 150") as app, \
            Recorder(*WAYS["bpf"], "-p", app.pid, wait=False) as recorder:
        wait_until(lambda: recorder.descriptors() > 100)
        recorder.send_signal(signal.SIGSTOP)
        app.tell("late")
        recorder.send_signal(signal.SIGCONT)
        recorder.await_line("p2b-record: recording")
        app.tell("work 150")
        output = recorder.finish()
    shares = output.shares("service")
    assert 0.75 < shares["in_late"] / shares["in_early"] < 1.33
    assert output.summary["records"]["doubled"] > 0.2 * output.summary["samples"]["seen"]


def test_a_program_sets_the_time_and_is_not_recorded(way, service, hot):
    with Service(service).tell("thread") as app:
        output = record(*way, "-p", app.pid, "--", "sh", "-c", f"'{hot}' 300; exit 3", status=3)
    assert "hot" not in output.binaries
    output.assert_hot("service", "in_thread")


def test_a_program_outlives_its_duration(source, hot):
    output = record(f"--source={source}", "-d", "0.3", "sh", "-c",
                    f"'{hot}' 400; until [ -e p2b-out/summary.json ]; do sleep 0.05; done; exit 4",
                    status=4)
    assert output.stdout == "done\n" and output.summary["ended_by"] == "duration"


def test_a_stopped_recorder_holds_nothing(service):
    relentless = ("--source=lookahead", "--overhead=100")
    with Service(service).tell("thread") as app, \
            Recorder(*relentless, "-p", app.pid) as recorder:
        for _ in range(10):
            recorder.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(recorder.pid) == "T")
            for thread in os.listdir(f"/proc/{app.pid}/task"):
                assert status_field(thread, "TracerPid") == "0"
            recorder.send_signal(signal.SIGCONT)
            time.sleep(0.03)
        recorder.finish().assert_hot("service", "in_thread")


@pytest.mark.alone
def test_a_stopped_recorder_holds_no_thread_that_it_was_waiting_for():
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with Service(build("pool", "bystanders.c"), "slow_pool", 60000) as app, \
            Recorder("--source=lookahead", "--overhead=100", "--depth=65536", "-p", app.pid,
                     prefix=pinned) as recorder:
        for turn in range(16):
            time.sleep(0.05 + turn % 4 / 10)
            recorder.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(recorder.pid) == "T")
            for thread in os.listdir(f"/proc/{app.pid}/task"):
                assert status_field(thread, "TracerPid") == "0"
            recorder.send_signal(signal.SIGCONT)
        assert recorder.finish().summary["windows"]["stopped_us"]


def test_continuing_a_recorder_that_is_about_to_stop(service, root):
    with Service(service) as app, Recorder("--source=ip", "-p", app.pid) as recorder:
        stop_and_continue_at("suspension_begin", recorder.pid)
        recorder.terminate()
        assert recorder.wait(20) == 0


@pytest.mark.parametrize("case", ["epoll_server", "timeouts", "socket_transfers"])
def test_attaching_again_and_again_disturbs_no_call(case):
    with subprocess.Popen([build("calls", "calls.c"), case, "1200"], stdout=subprocess.PIPE,
                          text=True) as app:
        attached = 0
        while app.poll() is None:
            attached += not run(RECORD, "-q", "--source=lookahead", "--overhead=100", "--children",
                                "-p", app.pid, "-d", "0.1", status=None).returncode
        assert (app.communicate()[0], app.returncode) == ("ok\n", 0) and attached


def read_until_a_call_is_being_mended(pid, peer):
    def is_traced():
        return status_field(pid, "TracerPid") != "0"

    def stays_traced():
        # While the thread is traced, even a signal that it ignores cuts its call short.
        return all(is_traced() and not os.kill(pid, signal.SIGWINCH) and not time.sleep(0.01)
                   for _ in range(40))

    deadline = time.monotonic() + 60
    while not stays_traced():
        assert peer.recv(1 << 20) and time.monotonic() < deadline


@pytest.mark.parametrize("case", ["write_out", "sendfile_out"])
@pytest.mark.parametrize("peer_reads_on", [True, False])
def test_the_recording_ends_while_a_call_is_being_mended(case, peer_reads_on):
    peer, theirs = socket.socketpair()
    with peer, theirs, \
            subprocess.Popen([build("calls", "calls.c"), case, "200000"], stdout=theirs) as app:
        try:
            theirs.close()
            with Recorder("--source=lookahead", "--overhead=100", "-p", app.pid) as recorder:
                read_until_a_call_is_being_mended(app.pid, peer)
                recorder.send_signal(signal.SIGINT)
                time.sleep(0.3)
                if peer_reads_on:
                    assert len(peer.recv(8 << 20, socket.MSG_WAITALL)) == 8 << 20
                output = recorder.finish(by=None)
            assert output.summary["windows"]["calls_cut_short"] == (not peer_reads_on)
            assert ("could not be finished" in output.stderr) == (not peer_reads_on)
        finally:
            app.kill()


def test_another_users_process_is_refused_with_the_reason(root, source, service):
    with tempfile.TemporaryDirectory(dir="/tmp") as home, Service(service).tell("") as app:
        os.chmod(home, 0o777)
        done = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                   shutil.copy(RECORD, home), f"--source={source}", "-p", app.pid, cwd=home,
                   status=125)
    assert "run as root" in done.stderr


def test_a_child_that_is_out_of_reach_is_reported(root, source, service):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chmod(home, 0o777)
        with Service(*as_nobody, shutil.copy(service, home)) as app:
            app.tell("dumpable 0", "child", "dumpable 1")
            done = run(*as_nobody, shutil.copy(RECORD, home), f"--source={source}", "-p", app.pid,
                       "--children", "-d", "0.3", cwd=home)
    assert "left out, as" in done.stderr


def in_container(program):
    """It sees `program` as /mnt/app, which means nothing outside, and is pid 1."""
    return ("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
            'mount -t tmpfs none /mnt && cp "$0" /mnt/app && exec /mnt/app', program)


def test_two_containers_with_one_path(root, way):
    programs = [build(name, "service.c", f"-DHOT=in_{name}", "-Wl,--build-id=none")
                for name in ("left", "right")]
    with Service(*in_container(programs[0])).tell("") as left, \
            Service(*in_container(programs[1])).tell("") as right:
        pids = ",".join(str(children_of(app.pid)[0]) for app in (left, right))
        with Recorder(*way, "-p", pids) as recorder:
            left.tell("spin 300")
            right.tell("spin 300")
            time.sleep(0.15)
            output = recorder.finish()
    names = [name for name, row in output.binaries.items() if row["path"] == "/mnt/app"]
    assert sorted(max(output.shares(name), key=output.shares(name).get) for name in names) == [
        "in_left", "in_right"]


def test_a_new_build_on_a_reused_device_number(root, way):
    old, new = (build_hot(name, f"in_{name}") for name in ("old", "newer"))
    script = "; sleep 0.3; ".join(
        f"unshare --mount sh -c 'mount -t tmpfs t /mnt; cp {program} /mnt/app; /mnt/app 300'"
        for program in (old, old, new))
    output = record(*way, "sh", "-c", script)
    output.assert_hot(f"app-{build_id(old)[:12]}", "in_old")
    output.assert_hot(f"app-{build_id(new)[:12]}", "in_newer")


def test_short_programs_in_a_container(root, tracker, service, hot):
    with Service(*in_container(service)).tell("") as app:
        pid = children_of(app.pid)[0]
        shutil.copy(hot, f"/proc/{pid}/root/mnt/short")
        with Recorder(*tracker, "-p", pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            app.tell("run 50 /mnt/short")
            recorder.send_signal(signal.SIGCONT)
            recorder.finish().assert_hot("short", "hot_function")


def test_debug_file_in_a_container(root, service):
    run("objcopy", "--only-keep-debug", service, "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", service, "stripped")
    with Service(*in_container("stripped")).tell("thread") as app:
        pid = children_of(app.pid)[0]
        shutil.copy("app.debug", f"/proc/{pid}/root/mnt/")
        record("-p", pid, "-d", "0.3").assert_hot("app", "in_thread")


def test_overlay_file_system(root, way, hot):
    for name in ("lower", "upper", "merged"):
        os.mkdir(name)
    shutil.copy(hot, "lower/app")
    mount = "mount -t tmpfs t upper && mkdir upper/u upper/w && mount -t overlay o merged " \
            "-o lowerdir=lower,upperdir=upper/u,workdir=upper/w"
    output = record(*way, "merged/app", 300,
                    prefix=["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"])
    output.assert_hot("app", "hot_function", share=0.9)
    assert output.binaries["app"]["path"] == str(Path("merged/app").absolute())


def test_from_inside_a_pid_namespace(root, way, hot):
    script = f"'{hot}' 5000 & sleep 0.1; \"$@\" -p $!"
    inside = ["unshare", "--pid", "--kill-child"]
    output = record(*way, "-d", "0.3", prefix=[*inside, "--mount-proc", "sh", "-c", script, "sh"])
    output.assert_hot("hot", "hot_function", share=0.9)
    assert "another pid namespace" in run(*inside, RECORD, "-p", "1", status=125).stderr


@pytest.mark.parametrize("words, complaint", [
    (["-p", "4194305"], "there is no process 4194305"), (["-p", "1x"], "needs pids"),
    (["-p", ""], "needs pids"), (["-p", "-1"], "needs pids"),
    (["-p", "4194305", "--cgroup", "x"], "give one of them"),
    (["--cgroup", "/tmp"], "there is no cgroup '/tmp'"), (["--children", "true"], "needs -p"),
    (["-d", "0", "true"], "-d needs a time"), (["-d", "nan", "true"], "-d needs a time"),
    (["--snapshot-every", "5x", "true"], "needs a time"),
    (["--max-memory", "512", "true"], "such as 512M"), (["--tracker=proc", "true"], "unknown"),
    (["--tracker=bpf", "--source=lookahead", "true"], "does not apply"),
    (["--vmlinux=x", "true"], "needs --kernel")])
def test_bad_options(words, complaint):
    assert complaint in run(RECORD, *words, status=125).stderr
