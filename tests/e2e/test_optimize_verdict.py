"""p2b-optimize's check and timing, on new versions whose faults and speed the test chooses."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import denying, state_of
from optimizing import (UNSHARE, build_app, build_library, build_library_user, fake_bolt, optimize,
                        script)


@pytest.fixture(params=["mounts", "loader"])
def way(request):
    """The start of a command under which files are replaced in this way."""
    return denying(UNSHARE) if request.param == "loader" else ()


def check(*arguments, **options):
    return optimize("--no-measure", "--train-time=0.1", *fake_bolt(), *arguments, **options)


@pytest.mark.parametrize("fault, says", [
    ("-DSALT=1", "the stdout of the command differed"),
    ('-DAT_END=fputs("oops", stderr)', "the stderr of the command differed"),
    ("-DAT_END=abort()", "killed by SIGABRT"),
    ("-DAT_END=exit(3)", "exited with status 3"),
    pytest.param("-DAT_END=pause()", "did not end in time", marks=pytest.mark.slow),
])
def test_a_faulty_binary_is_not_written(fault, says):
    build_app()
    build_app("fakes/app", fault)
    report = check("./app", status=2)
    assert says in report["steps"][0]["failure"] and says in report["said"]
    assert not Path("app.bolt").exists() and report["gain"] is None


@pytest.mark.parametrize("faulty", ["app", "lib/libwork.so"])
def test_a_script_with_absolute_paths_runs_the_new_files(way, faulty):
    build_library()
    os.symlink(build_library_user(), "link")
    (build_library_user if faulty == "app" else build_library)(f"fakes/{Path(faulty).name}",
                                                               "-DSALT=1")
    before = os.stat(faulty)
    suite = script("suite", f"cd / && {Path('link').absolute()}")
    check("--train-time=60", suite, prefix=way, status=2)
    sound, = {"app", "lib/libwork.so"} - {faulty}
    assert Path(f"{sound}.bolt").exists() and not Path(f"{faulty}.bolt").exists()
    assert os.stat(faulty).st_ctime_ns == before.st_ctime_ns


def test_an_interpreter_and_a_static_program_are_replaced(way):
    Path("program").write_text(f"#!{build_app()} 20000\n")
    Path("program").chmod(0o755)
    build_app("fakes/app", "-DSALT=1")
    check("./program", prefix=way, status=2)
    build_app("static", "-static")
    build_app("fakes/static", "-static", "-DSALT=1")
    check("./static", prefix=way, status=2)


def test_a_new_file_that_never_ran_does_not_pass():
    build_app()
    assert "did not run the new" in check("env", "-i", "./app", prefix=denying(UNSHARE),
                                          status=1)["error"]
    assert "the test does not run" in optimize(*fake_bolt(), "--test=true", "./app",
                                               status=1)["error"]
    assert not Path("app.bolt").exists()


def test_a_command_that_removes_the_program_is_not_blamed_on_bolt(root):
    build_app()
    report = check("sh", "-ec", "./app; cp app new; mv new app", status=1)
    assert "must not rebuild or remove" in report["error"]


@pytest.mark.parametrize("command, compared", [
    ('echo "pid $$ sum $(./app) took $(date +%S.%N) s"', "all but times and the numbers that vary"),
    ("(./app; for n in 1 2; do seq 999 | tr 0-9 a-j | sed s/$/:$n/; done) | shuf",
     "every line, in any order"),
    ("./app; mktemp -u XXXXXXXXXXXX | tr 0-9 a-j", "the lines that do not vary"),
])
def test_what_does_not_vary_is_still_compared(command, compared):
    build_app()
    report = check("sh", "-c", command)
    assert report["steps"][0]["outputs"][0]["compared"] == compared
    assert "own stdout varies" in report["said"]
    build_app("fakes/app", "-DSALT=1")
    check("sh", "-c", command, status=2)


@pytest.mark.parametrize("good, bad", [
    ("seq 5", "seq 5 | tac"),
    ("(echo 1: 0; echo 2: 1) | shuf", "(echo 1: 1; echo 2: 0) | shuf"),
    ("seq 1100000", "seq 1100000 | tr 9 8"),
])
def test_numbers_beside_a_pid_keep_their_places(good, bad):
    build_app("app", f'-DAT_END=return system("{good}")')
    build_app("fakes/app", f'-DAT_END=return system("{bad}")')
    check("--binary=app", "sh", "-c", "./app 100000; echo pid $$", status=2)


def test_a_server_that_lives_on_does_not_answer_for_the_new_one():
    serving = '-DAT_END=if (argc > 2) pause()'
    build_app("app", serving)
    build_app("fakes/app", serving, "-DSALT=1")
    client = script("client", """./app 1 >/dev/null
if ! kill -0 "$(cat pid)" 2>/dev/null; then
    rm -f answer; ./app 50000 serve >answer & echo $! >pid
fi
until [ -s answer ]; do sleep 0.05; done; cat answer""")
    Path("pid").write_text("none")
    check(client, status=2)
    assert not Path("/proc", Path("pid").read_text().strip()).exists()


@pytest.mark.parametrize("make_alias", [os.link, shutil.copy])
def test_a_hard_link_or_a_copy_is_replaced_too(way, make_alias):
    make_alias(build_app(), "alias")
    build_app("fakes/app", "-DSALT=1")
    check("--binary=app", "sh", "-c", "./app 0 >/dev/null; ./alias", prefix=way, status=2)


def test_the_process_keeps_its_name(way):
    build_app("app", '-DAT_END=return system("[ $(cat /proc/$PPID/comm) = app ]") != 0')
    check("./app", prefix=way)


def test_only_our_own_processes_are_ended():
    build_app()
    inheriting = ("bash", "-c", 'sleep 60 &>/dev/null & echo $! >pid; exec "$@"', "bash")
    check("./app", prefix=inheriting)
    pid = int(Path("pid").read_text())
    assert state_of(pid) == "S"
    os.kill(pid, signal.SIGKILL)


def test_files_are_compared_and_lines_ignored_on_request():
    build_app()
    build_app("fakes/app", "-DSALT=1")
    assert "no output to compare" in check("sh", "-c", "./app >result")["said"]
    assert "another result" in check("--compare=result", "sh", "-c", "./app >result",
                                     status=2)["said"]
    assert "writes nothing" in check("--compare=typo", "sh", "-c", "./app >result",
                                     status=1)["error"]
    check("--ignore=^[0-9]+$", "--exit-status=7", "sh", "-c", "./app; echo done; exit 7")


def test_the_test_is_checked_too():
    build_app()
    build_app("fakes/app", "-DAT_END=return argc > 1")
    assert "the test exited" in check("--test=./app 1", "./app", status=2)["said"]


def time_naps(original, new, *options, **more):
    build_app("app", f"-DNAP_MS={original}")
    build_app("fakes/app", f"-DNAP_MS={new}")
    return optimize(*fake_bolt(), "--test=./app 1", "--measure-time=3", *options, "./app", 100000,
                    **more)


def test_a_gain_is_measured_and_can_be_required(way):
    report = time_naps(100, 50, "--require-gain=30", prefix=way)
    assert 30 < report["gain"]["low"] < report["gain"]["percent"] < 110
    assert f"./app.bolt: {report['gain']['percent']:.1f}% faster" in report["said"]


def test_too_small_a_gain_fails_the_job_but_is_written():
    time_naps(100, 50, "--require-gain=150", status=3)
    assert Path("app.bolt").exists()


def test_a_slower_binary_is_dropped():
    Path("app.bolt").write_text("earlier")
    report = time_naps(40, 120, status=3)
    assert float(re.search(r"(\S+)% slower", report["said"])[1]) > 100 and report["gain"] is None
    assert Path("app.bolt").read_text() == "earlier" and "of an earlier run" in report["said"]


def test_no_gain_is_claimed_without_time_to_measure_it():
    report = time_naps(100, 0, "--measure-time=0.1")
    assert report["gain"] is None and "not timed" in report["said"] and Path("app.bolt").exists()


def test_a_race_goes_by_cpu_time():
    build_app("app", "-DAT_END=return library_work(sum, 60000000) == 1")
    build_app("fakes/app", "-DNAP_MS=200")
    report = optimize(*fake_bolt(), "--race", "--measure-time=4", "./app", 5000)
    assert report["steps"][0]["timing"]["clock"] == "cpu" and report["gain"]["percent"] > 100


def test_a_race_refuses_time_that_it_cannot_attribute():
    build_app()
    assert "leave out --race" in optimize(*fake_bolt(), "--race", "sh", "-c", "(./app &) | cat",
                                          status=1)["error"]


def test_a_fault_that_shows_only_while_timing_counts():
    build_app()
    build_app("fakes/app", '-DAT_END=return system("echo >>runs; [ $(wc -l <runs) -lt 3 ]") != 0')
    optimize(*fake_bolt(), "./app", status=2)
    assert not Path("app.bolt").exists()
