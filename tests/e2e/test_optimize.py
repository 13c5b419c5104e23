"""p2b-optimize: what it refuses, trains on, rewrites and leaves behind."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, build, build_id, record, run, wait_until
from optimizing import (OPTIMIZE, build_app, build_library, build_library_user, fake_bolt,
                        is_bolted, optimize, script)

QUIET = {"stdin": subprocess.DEVNULL}


def test_from_a_program_to_a_checked_one():
    original = build_app("app", "-g").read_bytes()
    report = optimize("--measure-time=3", "--html=page.html", "./app", status=None)
    assert report["said"].startswith("p2b-optimize: this runs ./app many times")
    (binary,), (step,) = report["binaries"], report["steps"]
    assert binary["enough"] and step["checked"] and step["outputs"][0]["compared"] == "every byte"
    # Whether so small a program gains or loses depends on the CPU.
    is_slower = step["timing"]["gain"]["high"] < 0
    assert (report["status"], Path("app.bolt").exists()) == ((3, False) if is_slower else (0, True))
    assert step["timing"]["pairs"] >= 3 and Path("app").read_bytes() == original
    assert re.search(r"[1-9]\d* out of \d+ functions .* non-empty", Path(binary["log"]).read_text())
    assert "own_work" in Path("page.html").read_text()
    assert "own_work" in Path("p2b-out/app.fdata").read_text()


def test_debug_information_stays_usable():
    build_app("app", "-g")
    optimize("--no-measure", "./app")
    assert is_bolted("app.bolt")
    assert run("./app.bolt", **QUIET).stdout == run("./app", **QUIET).stdout
    said = run("gdb", "-nx", "-batch", "-ex=break library_work", "-ex=run", "-ex=bt", "app.bolt",
               **QUIET).stdout
    assert re.search(r"in main .* at \S*optimizee.c:\d+", said), said


def test_a_later_round_from_a_recording_of_the_result():
    build_app()
    optimize("--no-measure", "./app")
    shutil.copy("app.bolt", "deployed")
    record("./deployed", 100000, directory="production", **QUIET)
    deployed_id = build_id("deployed")
    os.remove("deployed")
    report = optimize("--no-measure", "--profile=production", "./app")
    log = Path(report["binaries"][0]["log"]).read_text()
    assert report["training"] == [] and report["steps"][0]["checked"]
    assert re.search(r"[1-9]\d* out of \d+ functions .* non-empty", log)
    assert "possibly stale" not in log
    again = optimize("--no-measure", "--profile=production", "--bolt-option=-split-functions=0",
                     "./app")
    assert again["binaries"][0]["output"] and build_id("app.bolt") != deployed_id


def test_a_profile_from_elsewhere_needs_no_command():
    record(build_app("there/app"), 100000, directory="copied", **QUIET)
    os.rename("there/app", "app")
    assert "not checked" in optimize("--profile=copied", "--binary=app")["said"]
    assert is_bolted("app.bolt")
    build_app("app", "-DSALT=1")
    assert "give --search" in optimize("--profile=copied", "--binary=app", status=1)["said"]


@pytest.mark.parametrize("version", [15, 19])
def test_flags_suit_an_older_bolt(version):
    build_app("app", "-no-pie")
    report = optimize("--no-measure", f"--bolt=llvm-bolt-{version}", "./app")
    assert report["bolt"]["version"] == version and is_bolted("app.bolt")


def test_without_relocations_it_does_what_it_can():
    build("app", "optimizee.c")
    report = optimize("--no-measure", "./app")
    assert report["said"].count("--emit-relocs") == 1 and is_bolted("app.bolt")
    assert not any("reorder-functions" in flag for flag in report["binaries"][0]["bolt_flags"])


def test_own_libraries_behind_make_but_not_the_systems():
    build_library()
    Path("Makefile").write_text(f"check: app\n\t@{build_library_user()} 99999\n"
                                "\t@seq 50000 | sort | wc\napp: Makefile.in\n\tfalse\n")
    Path("Makefile.in").touch()
    os.utime("Makefile.in", (0, 0))
    report = optimize("--no-measure", "-o", "out/", "make", "check")
    assert sorted(os.listdir("out")) == ["app", "libwork.so"] and len(report["binaries"]) == 2
    assert is_bolted("out/app") and is_bolted("out/libwork.so")


def test_a_hostile_name_stays_a_name():
    name = "-a b'$(touch hit)\033[1m"
    build_app(name)
    report = optimize("--no-measure", "--", f"./{name}")
    assert is_bolted(f"./{name}.bolt") and "\033" not in report["said"] and not Path("hit").exists()


def make_unfit(kind):
    if kind == "go":
        run("go", "build", "-o", "app", PROGRAMS / "primes.go",
            env={**os.environ, "GOCACHE": str(Path("cache").absolute()), "GOFLAGS": ""})
    elif kind == "stripped":
        build("app", "optimizee.c", "-s")
    else:
        run("llvm-bolt-22", build_app("plain"), "-o", "app")


@pytest.mark.parametrize("kind, says", [("stripped", "llvm-strip"), ("go", "go build -pgo"),
                                        ("optimised", "give the original")])
def test_it_refuses_before_running_anything(kind, says):
    make_unfit(kind)
    for arguments in (["./app"], ["--binary=app", "touch", "ran"]):
        assert says in optimize(*arguments, status=1)["error"]
    assert not Path("ran").exists() and not Path("p2b-out").exists()


@pytest.mark.parametrize("arguments, says", [
    (["--bolt=absent", "./app"], "apt install bolt-22"),
    (["--bolt=true", "./app"], "is not llvm-bolt"),
    (["./absent"], "not a program that can be run"),
    (["gzip", "app"], "is stripped"),
    (["-o", "app", "./app"], "is the original"),
    (["-o", "/dev/null", "./app"], "not a regular file"),
    (["--binary=app", "true"], "never runs"),
    (["sh", "-c", "./app 1; echo oops >&2; exit 4"], "status 4; if a good run does so"),
    (["sh", "-c", "seq 300000 | sort | wc"], "none of your own binaries"),
    (["--runs=1", "--require-gain=1", "./app"], "something to time"),
    (["--ignore=(", "./app"], "regular expression"),
    ([], "no command to run"),
])
def test_errors_name_the_cause(arguments, says):
    original = build_app().read_bytes()
    assert says in run(OPTIMIZE, *arguments, status=1, **QUIET).stderr
    assert Path("app").read_bytes() == original and not Path("app.bolt").exists()


@pytest.mark.parametrize("runs, is_checked", [(1, False), (3, True), (12, True)])
def test_runs_is_a_bound_on_all_runs(runs, is_checked):
    build_app()
    report = optimize(f"--runs={runs}", *fake_bolt(), "sh", "-c", "echo >>count; ./app 50000")
    assert 1 <= len(Path("count").read_text()) <= runs
    assert report["steps"][0]["checked"] == is_checked != ("not checked" in report["said"])


def test_a_short_command_is_repeated_until_its_profile_is_enough():
    build_app()
    report = optimize("--no-measure", *fake_bolt(), "./app", 2000)
    assert report["training"][0]["runs"] > 1 and report["training"][0]["converged"]
    thin = optimize("--no-measure", "--train-time=0.01", "--record-option=--overhead=2",
                    *fake_bolt(), "./app", 50000)
    assert thin["training"][0]["runs"] == 1 and "is thin" in thin["said"]


@pytest.mark.parametrize("kind", ["file", "pipe"])
def test_each_run_gets_the_same_input(kind):
    build_app()
    text = "skipped\n" + "line\n" * 100000
    Path("input").write_text(text)
    with open("input", "rb", buffering=0) as file:
        file.seek(len("skipped\n"))
        given = {"stdin": file} if kind == "file" else {"input": text[len("skipped\n"):]}
        optimize("--no-measure", *fake_bolt(), "sh", "-c", "./app >>sums", **given)
    sums = Path("sums").read_text().splitlines(keepends=True)
    assert len(sums) >= 3 and set(sums) == {run("./app", input="line\n" * 100000).stdout}


def test_a_pipe_that_never_ends_holds_nothing_up():
    build_app()
    reader, writer = os.pipe()
    optimize("--no-measure", *fake_bolt(), "sh", "-c", "./app </dev/null", stdin=reader)
    os.close(reader)
    os.close(writer)


def test_a_file_of_the_users_under_the_output_name_is_kept():
    build_app()
    Path("app.bolt").write_text("notes")
    optimize("--no-measure", "./app")
    optimize("--no-measure", "./app")
    assert Path("app.bolt.old").read_text() == "notes" and is_bolted("app.bolt")


def test_an_interrupt_between_two_runs_ends_it_by_that_signal():
    """The stopped p2b-optimize finds its child ended before it sees the signal."""
    build_app()
    late = script("late", "kill -STOP $PPID; (sleep 0.3; kill -INT $PPID; kill -CONT $PPID) &")
    run(OPTIMIZE, "--bolt", late, "./app", status=-signal.SIGINT, **QUIET)


@pytest.mark.parametrize("moment", ["training", "rewriting", "checking"])
def test_an_interrupt_leaves_nothing(moment, monkeypatch):
    os.mkdir("tmp")
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    stall = script("stall", "trap '' TERM INT; setsid sh -c 'echo $$ >pid; exec sleep 100' & wait")
    build_app()
    build_app("fakes/app", f'-DAT_END=return system("{stall}")')
    bolt = fake_bolt()
    if moment == "rewriting":
        bolt[1].write_text(bolt[1].read_text() + f"{stall}\n")
    command = [stall] if moment == "training" else ["./app"]
    with subprocess.Popen([OPTIMIZE, *bolt, *command], **QUIET) as process:
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), seconds=100)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert not Path("/proc", Path("pid").read_text().strip()).exists()
    assert os.listdir("tmp") == [] and not [*Path().glob(".p2b*"), *Path().glob("app.bolt*")]
