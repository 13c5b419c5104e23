"""What look-ahead reports: true branches, from every thread alike, at the cost that was asked."""
import os
import re

import pytest

from harness import BUILD, RECORD, build, denying, give_up, record, run

pytestmark = pytest.mark.alone

LOOKAHEAD = "--source=lookahead"
PERF_EVENT_OPEN, PTRACE = 298, 101


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return build(tmp_path_factory.mktemp("threads") / "threads", "threads.c")


def test_windows_agree_with_single_stepping():
    app = build("app", "throws.cpp", compiler="g++")
    log = run(BUILD / "compare_windows", 10000, 256, 1000, app).stdout
    assert int(re.search(r"agreed: (\d+) branches", log)[1]) >= 10000


@pytest.mark.parametrize("command", [
    ["find", "/usr/include", "-name", "*.h"],
    ["dd", "if=/bin/sh", "bs=100", "conv=ucase", "status=none"]], ids=lambda command: command[0])
def test_windows_agree_with_single_stepping_across_system_calls(command):
    log = run(BUILD / "compare_twins", 20000, *command).stdout
    branches, calls = re.search(r"agreed: (\d+) branches.* (\d+) system calls", log).groups()
    assert int(branches) >= 20000 and int(calls) >= 50


def test_auto_takes_it_where_perf_events_are_denied(hot):
    output = record(hot, 600, prefix=denying(PERF_EVENT_OPEN))
    assert output.summary["source"] == "lookahead"
    assert "seccomp" in output.summary["source_reason"]
    output.assert_hot("hot", "hot_function", share=0.9)
    assert "-reorder-blocks" in output.suggested_command()


def test_where_ptrace_is_denied(hot, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # a sanitized build's check needs ptrace
    refusal = run(*denying(PTRACE), RECORD, LOOKAHEAD, hot, status=125)
    assert "ptrace is denied" in refusal.stderr and "works here" in refusal.stderr
    assert refusal.stdout == ""
    assert record(hot, prefix=denying(PTRACE)).summary["source"] != "lookahead"


def test_summary_accounts_for_every_window(hot):
    summary = record(LOOKAHEAD, "--depth=100", "--overhead=20", hot, 500).summary
    windows = summary["windows"]
    assert windows["taken"] == sum(windows["ended"].values()) == summary["samples"]["seen"] > 0
    full = windows["ended"]["full_depth"]
    assert windows["full_depth_share"] == pytest.approx(full / windows["taken"], abs=1e-5)
    assert 100 * full <= summary["branches"]["seen"] <= 100 * windows["taken"]


def test_a_short_run_yields_something(hot):
    # A busy machine may not let us look at all within 20 ms.
    assert sum("hot" in record(LOOKAHEAD, hot, 20, directory=f"out-{turn}").binaries
               for turn in range(10)) >= 5


def test_a_few_deep_windows_are_still_thin(hot):
    output = record(LOOKAHEAD, "--overhead=2", hot, 200)
    assert output.binaries["hot"]["density"] > 60
    assert re.search(r"thin \(\d+ samples, of 100 wanted\); run about \d+ times", output.stderr)


def test_threads_are_treated_alike(threads):
    shares = record(LOOKAHEAD, "--overhead=30", "--depth=200", threads, "four_alike", 2500
                    ).shares("threads")
    for name in ("first", "second", "third", "fourth"):
        assert 0.15 < shares[name] < 0.35, shares


def test_work_spreads_over_workers(threads):
    if len(os.sched_getaffinity(0)) < 2:
        give_up("there is only one CPU")
    output = record(LOOKAHEAD, "--overhead=100", threads, "four_alike", 1000)
    assert output.summary["windows"]["workers"] > 1


def test_one_busy_thread_among_a_thousand(threads):
    record(LOOKAHEAD, "--overhead=10", threads, "one_among_sleepers", 2500
           ).assert_hot("threads", "first")


def test_orphans_are_followed(hot):
    output = record(LOOKAHEAD, "sh", "-c", f"('{hot}' 300 &) | cat")
    output.assert_hot("hot", "hot_function", share=0.5)


def test_lock_contention_gives_no_huge_counts(threads):
    output = record(LOOKAHEAD, "--overhead=20", threads, "contention", 1500)
    assert output.summary["windows"]["ended"]["spin_loop"] > 0
    assert output.shares("threads").get("acquire", 0) < 0.1


def test_a_loop_that_reads_a_global_is_no_spin_loop(threads):
    output = record(LOOKAHEAD, "--overhead=10", threads, "loop_beside_a_sleeper", 500)
    output.assert_hot("threads", "reads_a_global")
    assert "spin_loop" not in output.summary["windows"]["ended"]


def test_rewritten_code_is_followed(threads):
    shares = record(LOOKAHEAD, "--overhead=20", threads, "generated_code", 1600).shares("threads")
    assert 1.5 < shares["called_by_new_code"] / shares["called_by_old_code"] < 8


@pytest.mark.parametrize("words, complaint", [
    (["--overhead=0"], "from 0.01 to 100"), (["--overhead=nan"], "from 0.01 to 100"),
    (["--overhead=2,5"], "not '2,5'"), (["--depth=1"], "from 2 to 65536"),
    (["--max-stop=5"], "with its unit"), (["--max-stop=10us"], "from 200us to 1s"),
    (["--source=ip", "--max-stop=1ms"], "does not apply"),
    (["--depth=70000"], "from 2 to 65536"), ([LOOKAHEAD, "-F", "99"], "use --overhead"),
    (["--source=ip", "--depth=9"], "does not apply")])
def test_bad_options(words, complaint):
    assert complaint in run(RECORD, *words, "true", status=125).stderr


def test_a_percent_sign_is_accepted(hot):
    assert record(LOOKAHEAD, "--overhead", "0.5%", hot).summary["event"] == "0.5% overhead"
