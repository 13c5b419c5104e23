"""The program, and whoever started it, cannot tell that it is wrapped."""
import os
import pty
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import RECORD, Output, build, run, state_of, stop_and_continue_at, wait_until


@pytest.fixture
def wrapper(source):
    return [str(RECORD), "-q", f"--source={source}", "--"]


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    return build(tmp_path_factory.mktemp("signals") / "signals", "signals.c")


@pytest.fixture
def job(wrapper, signals):
    """The signal reporter under the wrapper, in a process group of their own."""
    child = subprocess.Popen([*wrapper, signals], stdout=subprocess.PIPE, text=True,
                             process_group=0)
    child.program = int(child.stdout.readline().split()[1])
    yield child
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def test_streams_and_status(wrapper):
    done = run(*wrapper, "sh", "-c", "cat; echo oops >&2; exit 42", input="in\n", status=42)
    assert (done.stdout, done.stderr) == ("in\n", "oops\n")


def test_options_after_the_program_are_its_own():
    assert run(RECORD, "-q", "echo", "-o", "--help", "--", "x").stdout == "-o --help -- x\n"


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "INT"])
def test_death_by_signal(wrapper, hot, name):
    run(*wrapper, "sh", "-c", f'"$0"; kill -{name} $$', hot, status=-signal.Signals[f"SIG{name}"])
    Output("p2b-out").assert_hot("hot", "hot_function")


def test_programs_that_cannot_run(wrapper):
    Path("data").touch()
    assert "No such file" in run(*wrapper, "./missing", status=127).stderr
    assert "Permission denied" in run(*wrapper, "./data", status=126).stderr
    assert os.listdir("p2b-out") == []


def test_inherited_state_is_unchanged(wrapper):
    def disturb():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.dup2(1, 7)
        os.close(0)

    for probe in (["grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed:|NoNewPrivs)", "/proc/self/status"],
                  ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"], ["env"]):
        plain, wrapped = (run("prlimit", "--nofile=500:", *prefix, *probe, preexec_fn=disturb,
                              close_fds=False).stdout for prefix in ([], wrapper))
        assert plain == wrapped


def test_closing_stdout_is_seen_at_once(wrapper):
    with subprocess.Popen([*wrapper, "sh", "-c", "exec >&-; read x"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        assert select.select([child.stdout], [], [], 20)[0] and child.stdout.read() == b""


@pytest.mark.parametrize("redirect", ["2>&-", "2>&1 >/dev/null | true"])
def test_unusable_stderr(hot, redirect):
    run("bash", "-o", "pipefail", "-c", f'"$0" "$1" {redirect}', RECORD, hot)
    Output("p2b-out").assert_hot("hot", "hot_function")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(job, send):
    # Real-time signals queue, so a doubled one cannot hide.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, *[signal.SIGRTMIN] * 20):
        send(job.pid, number)
        assert job.stdout.readline() == f"signal {number:d}\n"
    time.sleep(0.2)
    os.kill(job.pid, signal.SIGUSR2)
    assert job.communicate()[0] == "" and job.returncode == 0


@pytest.mark.parametrize("stopped, continued", [("group", "group"), ("wrapper", "wrapper"),
                                                ("program", "program"), ("program", "wrapper")])
def test_stop_and_continue(job, stopped, continued):
    pids = {"group": -job.pid, "wrapper": job.pid, "program": job.program}
    for _ in range(2):
        os.kill(pids[stopped], signal.SIGTSTP)
        wait_until(lambda: state_of(job.pid) == "T")
        assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        # A thread that look-ahead has just let go is in the kernel, on its way back to the stop.
        wait_until(lambda: state_of(job.program) == "T")
        os.kill(pids[continued], signal.SIGCONT)
        wait_until(lambda: "T" not in (state_of(job.pid), state_of(job.program)))
    os.kill(job.program, signal.SIGUSR2)
    assert job.wait(20) == 0


def test_the_later_of_a_stop_and_a_continue_wins(job):
    gaps = random.Random(1)

    def settles(state):
        time.sleep(0.003)
        wait_until(lambda: state_of(job.pid) == state_of(job.program) == state)

    for _ in range(60):
        for earlier, later, state in ((signal.SIGTSTP, signal.SIGCONT, "S"),
                                      (signal.SIGCONT, signal.SIGTSTP, "T")):
            os.killpg(job.pid, earlier)
            # Sleeping would take longer than the wrapper needs for a signal.
            end = time.perf_counter() + gaps.uniform(0, 200e-6)
            while time.perf_counter() < end:
                pass
            os.killpg(job.pid, later)
            settles(state)
        os.killpg(job.pid, signal.SIGCONT)
        settles("S")


def test_continuing_the_wrapper_as_it_is_about_to_stop(job, root):
    stop_and_continue_at("group_monitor_watch", job.pid)
    os.kill(job.program, signal.SIGUSR2)
    assert job.wait(20) == 0


def test_continuing_the_wrapper_after_sigstop_to_the_group(job):
    os.killpg(job.pid, signal.SIGSTOP)
    # Look-ahead may be holding the program just then, which shows as "t".
    wait_until(lambda: state_of(job.pid) == state_of(job.program).upper() == "T")
    os.kill(job.pid, signal.SIGCONT)
    os.kill(job.program, signal.SIGUSR2)
    assert job.wait(20) == 0


def test_killing_the_wrapper_leaves_the_program_running(job):
    job.kill()
    job.wait()
    os.kill(job.program, signal.SIGHUP)
    os.kill(job.program, signal.SIGUSR2)
    assert job.stdout.read() == "signal 1\n"


class Terminal:
    """An interactive shell."""

    def __init__(self):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "TERM": "xterm"})

    def type(self, keys, until):
        os.write(self.fd, keys.encode())
        seen = b""
        while until.encode() not in seen:
            assert select.select([self.fd], [], [], 20)[0], seen
            seen += os.read(self.fd, 4096)

    def close(self):
        os.close(self.fd)
        os.waitpid(self.pid, 0)


def test_terminal_keys_and_status_line(source, hot):
    terminal = Terminal()
    try:
        terminal.type(f"{RECORD} --source={source} {hot} 30000\n", until="p2b-record: 1 s, ")
        terminal.type("\x1a", until="Stopped")
        terminal.type("fg\n", until=" s, ")
        terminal.type("\x03", until="next:")
        terminal.type("echo status=$?\n", until="status=130")
    finally:
        terminal.close()
    Output("p2b-out").assert_hot("hot", "hot_function")
