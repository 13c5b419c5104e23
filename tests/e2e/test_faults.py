"""Whatever goes wrong, it is said, and the profiles that were there stay whole."""
import bisect
import itertools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import perf_data
from attaching import Recorder, Service
from converting import CONVERT, convert, counts, refusal, summary_of
from harness import RECORD, Output, build, contents, record, run

QUICK = ("--source=ip", "--tracker=perf")


@pytest.fixture(scope="session")
def sabotage(tmp_path_factory):
    """Gives the environment in which tests/programs/sabotage.c strikes at that step."""
    library = build(tmp_path_factory.mktemp("sabotage") / "sabotage.so", "sabotage.c", "-shared",
                    "-fPIC")
    return lambda step, **more: dict(os.environ, LD_PRELOAD=str(library), SABOTAGE_STEP=str(step),
                                     ASAN_OPTIONS="verify_asan_link_order=0", **more)


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_a_full_disk(root, hot, append, monkeypatch):
    os.mkdir("spare")
    os.mkdir("disk")
    monkeypatch.setenv("TMPDIR", "spare")
    earlier = contents(record(hot).directory)
    done = run("unshare", "--mount", "sh", "-c", """
        mount -t tmpfs -o size=256k none disk && cp -r p2b-out disk/ || exit
        cat /dev/zero >disk/filler 2>/dev/null
        "$@"; status=$?
        cp -r disk/p2b-out later; exit $status""",
               "sh", RECORD, *QUICK, *append, "-o", "disk/p2b-out", hot, 100, status=125)
    assert "No space left on device" in done.stderr
    assert contents("later") == earlier
    rescued = re.search(r"are in (spare/\S+\.p2b);", done.stderr)[1]
    assert summary_of("-p", rescued)["runs"] == 1 + len(append)


@pytest.mark.parametrize("output", ["out.fdata", "link"])
def test_a_conversion_that_cannot_be_written(recorded, output):
    assert "No space left" in refusal("-p", recorded.data, "-o", "/dev/full", recorded.app)
    Path("out.fdata").write_text("earlier")
    os.symlink("out.fdata", "link")
    done = run("prlimit", "--fsize=20", CONVERT, "-p", recorded.data, "-o", output, recorded.app,
               status=1)
    assert "too large" in done.stderr and contents(".") == dict.fromkeys(os.listdir(), b"earlier")


def test_a_conversion_whose_messages_nobody_reads(hot):
    record(*QUICK, hot, 30)
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([CONVERT, "-p", "p2b-out", "-o", "unheard", hot], stderr=writer, check=True)
    os.close(writer)
    assert Path("unheard").read_bytes() == Path("p2b-out/hot.fdata").read_bytes()


def test_a_recording_never_replaces_a_binary(hot):
    shutil.copy(hot, "app")
    assert "is a binary" in run(RECORD, "--perf-data=app", "./app", status=125).stderr
    assert Path("app").read_bytes() == hot.read_bytes()


def test_when_one_output_fails_the_others_and_the_counts_are_saved(hot):
    record(*QUICK, shutil.copy(hot, "./earlier"), 30)
    os.makedirs("p2b-out/hot.fdata/in the way")
    output = record(*QUICK, "--format=fdata,preagg", hot, 100, status=125)
    assert "cannot write p2b-out/hot.fdata" in output.stderr and "profile.p2b" in output.stderr
    assert output.binaries["hot"]["files"] == ["hot.preagg"]
    assert output.files("earlier*") == ["earlier.fdata.old"]
    assert b"hot_function" in convert("-p", "p2b-out", hot)


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_killed_at_every_step_of_writing(hot, sabotage, append):
    command = (*QUICK, "--binary", hot, hot, 30)
    earlier = contents(record(*command, directory="earlier").directory)
    outcomes = set()
    for step in itertools.count(1):
        shutil.copytree("earlier", directory := Path(f"out-{step}"))
        status = run(RECORD, "-o", directory, *append, *command, env=sabotage(step),
                     status=None).returncode
        now, runs = contents(directory), summary_of("-p", directory)["runs"]
        outcomes.add(tuple(now[name] != earlier[name]
                           for name in ("profile.p2b", "hot.fdata", "summary.json")))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert now["hot.fdata"] in (earlier["hot.fdata"], convert("-p", directory, hot))
        assert append or earlier["profile.p2b"] in (now["profile.p2b"], now.get("profile.p2b.old"))
        mended = record("--append", *command, directory=directory)
        assert mended.summary["runs"] == runs + 1
        # A profile that no summary vouches for yet cannot be told from one that was edited.
        aside = directory / "hot.fdata.~1~"
        if now["hot.fdata"] != earlier["hot.fdata"] and (
                now["summary.json"] == earlier["summary.json"]):
            assert aside.read_bytes() == now["hot.fdata"]
            aside.unlink()
        assert [name for name in mended.files() if not name.endswith(".old")] == sorted(earlier)
        assert (directory / "hot.fdata").read_bytes() == convert("-p", directory, hot)
    assert outcomes == {(False, False, False), (True, False, False), (True, True, False),
                        (True, True, True)}


@pytest.mark.parametrize("form, victim", [("fdata", "app"), ("llvm", "app"), ("gcc", "app.debug")])
def test_a_file_cut_at_any_moment_of_reading(recorded, sabotage, form, victim):
    os.mkdir("whole")
    shutil.copy(recorded.app, "whole/app")
    if victim != "app":
        run("objcopy", "--only-keep-debug", "app", victim, cwd="whole")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={victim}", "app", cwd="whole")
    command = (CONVERT, "-p", recorded.directory, "--format", form, "-o", "out", "app")
    run(*command, cwd="whole")
    right, complaints = Path("whole/out").read_bytes(), set()
    for step in itertools.count(1):
        shutil.copytree("whole", "cut", dirs_exist_ok=True)
        done = run(*command, cwd="cut", env=sabotage(step, SABOTAGE_FILE=victim), status=None)
        assert Path("cut/out").read_bytes() == right and done.returncode in (0, 1), done.stderr
        if Path("cut", victim).stat().st_size > 4096:
            break
        complaints.add(done.stderr)
    assert any("changed while it was read" in text for text in complaints)


def test_recording_survives_a_binary_cut_under_its_mapping(sabotage):
    """p2b-record blocks signals, and a blocked SIGBUS would kill it."""
    app = build("whole", "hot.c", "-g", "-DHOT=f")
    problems = []

    # The last steps read the DWARF. Steps vary a little with what was hit.
    def attempt(step):
        shutil.copy(app, "app")
        run(RECORD, *QUICK, "--format=llvm", "./app", 30, env=sabotage(step, SABOTAGE_FILE="app"),
            status=None)
        return Path("app").stat().st_size == 4096
    last = bisect.bisect_left(range(1, 1000), True, key=lambda step: not attempt(step))
    for step in range(last - 3, last + 1):
        shutil.rmtree("p2b-out")
        attempt(step)
        problems.append(Output("p2b-out").binaries["app"]["problem"] or "")
    assert any("changed while it was read" in problem for problem in problems)


def test_a_binary_that_was_cut_before(recorded):
    Path("app").write_bytes(recorded.app.read_bytes()[:-100])
    assert "app is cut short" in refusal("-p", recorded.data, "-o", "out.fdata", "app")


def test_a_stalled_collector(tracker, service):
    with Service(service) as target, Recorder(*tracker, "-c", 20_000, "-p", target.pid) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        target.tell("spin 1000")
        recorder.resume()
        output = recorder.finish()
    assert output.summary["records"]["lost"] > 0 and "were lost" in output.stderr
    assert sum(counts("p2b-out/service.fdata").values()) > 1000


@pytest.mark.parametrize("path", ["fifo", "/dev/zero", "/dev/stdin", "."])
def test_a_mapped_path_that_is_no_file(path):
    os.mkfifo("fifo")
    Path("perf.data").write_bytes(perf_data.recording([
        perf_data.mapping(1, 7, 0x1000, 0x1000, 0, Path(path).absolute()),
        perf_data.sample(2, 7, 0x1100)]))
    assert "no binary got a profile" in refusal("-p", "perf.data", "-o", "out", "--search", ".",
                                                timeout=20, input="")


def test_a_mapped_file_replaced_by_a_fifo(source, hot):
    shutil.copy(hot, "app")
    output = record(f"--source={source}", "--overhead=20" if source != "ip" else "-F999", "sh",
                    "-c",
                    "./app & sleep 0.1; rm app; mkfifo app; wait", timeout=20)
    assert output.binaries["app"]["samples"] > 0


@pytest.mark.parametrize("plant", [lambda: os.symlink("victim", "out.fdata"),
                                   lambda: os.mkfifo("out.fdata")])
def test_root_replaces_what_another_user_planted(root, recorded, plant):
    Path("victim").write_text("kept")
    plant()
    os.lchown("out.fdata", 65534, 65534)
    assert b" main " in convert("-p", recorded.data, recorded.app, timeout=20)
    assert Path("victim").read_text() == "kept"


def test_root_refuses_a_planted_directory(root):
    os.mkdir("victim")
    os.symlink("victim", "p2b-out")
    os.lchown("p2b-out", 65534, 65534)
    for directory in ("p2b-out", "p2b-out/", "p2b-out/below"):
        assert "another user's link" in run(RECORD, "-o", directory, "true", status=125).stderr
    assert os.listdir("victim") == []


def test_ones_own_link_is_written_through(recorded):
    os.symlink("elsewhere", "out.fdata")
    assert convert("-p", recorded.data, recorded.app) == Path("elsewhere").read_bytes()
