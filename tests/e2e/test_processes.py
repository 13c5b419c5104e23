"""Every process and thread of the tree is followed."""
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from harness import build, build_hot, give_up, run


@pytest.fixture
def record(way):
    return functools.partial(harness.record, *way)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return build(tmp_path_factory.mktemp("family") / "family", "family.c", "-no-pie")


def test_two_copies_of_a_pie(record, hot):
    output = record("sh", "-c", '"$0" 300 & "$0" 300; wait', hot)
    output.assert_hot("hot", "hot_function", share=0.9)
    assert output.summary["samples"]["used"] > 0.9 * output.summary["samples"]["seen"]


def test_forked_workers(record, family):
    record(family, "workers").assert_hot("family", "in_worker", share=0.9)


def test_leader_exits_first(record, family):
    record(family, "thread").assert_hot("family", "in_thread", share=0.9)


@pytest.mark.parametrize("mode, before", [("fork-exec", "in_worker"), ("thread", "in_thread")])
def test_exec_at_the_same_address(record, family, mode, before):
    output = record(family, mode, build_hot("after", "after_exec", "-no-pie"))
    output.assert_hot("family", before, share=0.2)
    output.assert_hot("after", "after_exec", share=0.2)


def test_pid_reuse(record, family):
    namespace = ["unshare", *(["--map-root-user"] if os.geteuid() else []),
                 "--pid", "--fork", "--mount-proc"]
    if run(*namespace, "true", status=None).returncode:
        give_up("choosing a pid needs user namespaces")
    programs = [build_hot(name, f"in_{name}", "-no-pie") for name in ("first", "second")]
    output = record(family, "reuse-pid", *programs, prefix=namespace)
    output.assert_hot("first", "in_first", share=0.2)
    output.assert_hot("second", "in_second", share=0.2)


def test_thousands_of_short_processes(record):
    for name in ("even", "odd"):
        build_hot(name, f"in_{name}", "-no-pie")
    Path("Makefile").write_text(
        "all: $(shell seq 1000)\n$(shell seq 1000):\n\t@./even 2\n\t@./odd 2\n")
    output = record("make", "-r", "-j8")
    assert output.stdout.count("done") == 2000
    output.assert_hot("even", "in_even", share=0.2)
    output.assert_hot("odd", "in_odd", share=0.2)
    samples = output.summary["samples"]
    assert samples["dropped"].get("unmapped", 0) <= 0.001 * samples["seen"]


def test_ordinary_user_with_little_locked_memory(source, hot):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chmod(home, 0o777)
        recorder, app = shutil.copy(harness.RECORD, home), shutil.copy(hot, home)
        # Nested, so that the second run finds most of the user's allowance taken.
        done = run(*(as_nobody if os.geteuid() == 0 else []), "prlimit", "--memlock=65536",
                   recorder, "--source=ip", "-o", "outer", recorder, f"--source={source}", app,
                   cwd=home)
        harness.Output(f"{home}/p2b-out", done).assert_hot("hot", "hot_function", share=0.9)


def test_a_stalled_collector_counts_what_it_lost(hot):
    output = harness.record("--source=ip", "-F", "20000", "sh", "-c",
                            'kill -STOP $PPID; "$0" 1500; kill -CONT $PPID', hot)
    assert output.summary["records"]["lost"] > 1000
    assert "records were lost" in output.stderr
    output.assert_hot("hot", "hot_function", share=0.9)
