"""Code that comes, goes and moves, under each way of following mappings."""
import json
import os
import signal

import pytest

from attaching import WAYS, Recorder, Service
from harness import RECORD, Output, build, denying, record, run, wait_until

pytestmark = pytest.mark.alone

BPF = 321


@pytest.fixture(scope="module")
def mover(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mover") / "mover", "mover.c")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """The step of mover that loads each library."""
    folder = tmp_path_factory.mktemp("leaves")
    return {name: f"{build(folder / f'lib{name}.so', 'leaf.c', '-shared', f'-DHOT={name}')}:{name}"
            for name in ("one", "two")}


def share_outside(output):
    samples = output.summary["samples"]
    return samples["dropped"].get("outside_elf_files", 0) / samples["seen"]


def test_both_trackers_agree_under_churn(bpf, mover, load):
    steps = [load["one"], "run", "unload", load["two"], "run", "run", "run", "unload"] * 5
    script = 'for i in 1 2 3 4 5 6 7 8; do "$@" & "$@"; wait; done'
    # One inside the other, so that both sample the same run.
    outer = record(*WAYS["bpf"], RECORD, *WAYS["perf"], "-o", "inner", "sh", "-c", script, "sh",
                   mover, 3, *steps)
    inner = Output("inner")
    assert (outer.summary["tracker"], inner.summary["tracker"]) == ("bpf", "perf")
    for name in ("one", "two"):
        counts = []
        for output in (outer, inner):
            output.assert_hot(f"lib{name}.so", name)
            assert "unmapped" not in output.summary["samples"]["dropped"]
            counts.append(output.binaries[f"lib{name}.so"]["samples"])
        assert counts[0] == pytest.approx(counts[1], rel=0.1)


def test_only_bpf_follows_text_to_a_new_address(bpf, mover, load):
    steps = (mover, 200, load["one"], "relocate", "run")
    record(*WAYS["bpf"], *steps).assert_hot("libone.so", "one", share=0.9)
    blind = record(*WAYS["perf"], *steps, directory="blind").summary["samples"]
    assert blind["dropped"]["unmapped"] > 0.9 * blind["seen"]


def test_only_bpf_sees_generated_code_moved_over_text(bpf, mover, load):
    steps = (mover, 200, load["one"], "compile-and-remap", "run")
    assert share_outside(record(*WAYS["bpf"], *steps)) > 0.9
    assert share_outside(record(*WAYS["perf"], *steps, directory="blind")) < 0.1


@pytest.mark.parametrize("how", ["copy-back", "copy-after-unmap", "copy-and-remap"])
def test_text_in_anonymous_memory_stays_its_binarys(way, mover, load, how):
    output = record(*way, mover, 500, load["one"], how, "run")
    output.assert_hot("libone.so", "one", share=0.8)
    assert share_outside(output) < 0.4
    with Service(mover, 60000, load["one"], how, "wait", "run") as app:
        app.expect_answer()
        print(file=app.stdin, flush=True)
        output = record(*way, "-p", app.pid, "-d", "0.3")
    output.assert_hot("libone.so", "one", share=0.9)
    assert share_outside(output) == 0


def test_moved_text_in_short_lived_children(way, mover, load):
    with Service(mover, 15, load["one"], "copy-back", "wait", "children", "wait") as app:
        app.expect_answer()
        with Recorder(*way, "-p", app.pid) as recorder:
            app.tell("")
            output = recorder.finish()
    output.assert_hot("libone.so", "one", share=0.8)
    assert share_outside(output) == 0


def test_moved_text_in_a_child_that_exits_while_it_is_searched(mover, load):
    library = build("dawdle.so", "dawdle.c", "-shared", "-fPIC")
    with Service(mover, 200, load["one"], "copy-back", "wait", "children", "wait") as app:
        app.expect_answer()
        print(file=app.stdin, flush=True)
        slowed = ("env", f"LD_PRELOAD={library}", f"DAWDLE_EXCEPT={app.pid}",
                  "ASAN_OPTIONS=verify_asan_link_order=0")
        with Recorder(*WAYS["lookahead"], "-p", app.pid, prefix=slowed) as recorder:
            recorder.await_line("dawdled")
            output = recorder.finish()
    assert share_outside(output) == 0
    output.assert_hot("libone.so", "one", share=0.8)


@pytest.mark.parametrize("before", [[], ["unload"], ["copy-back"]])
def test_generated_code_at_the_same_address_does_not(way, mover, load, before):
    output = record(*way, mover, 200, load["one"], *before, "compile-in-place", "run")
    assert output.binaries.get("libone.so", {"samples": 0})["samples"] <= 1
    assert share_outside(output) > 0.5


def test_hugified_by_llvm_bolt(way, hot):
    record(hot)
    run("llvm-bolt-22", hot, "-data", "p2b-out/hot.fdata", "-reorder-functions=cdsort", "--hugify",
        "-o", "huge")
    # It copies its text only on kernels that it takes for too old to map files with huge pages.
    huge = ("setarch", "--uname-2.6", "./huge")
    output = record(*way, *huge, 400)
    assert output.binaries["huge"]["share"] > 0.8 and share_outside(output) < 0.1
    with Service(*huge, 60000) as app:
        def has_anonymous_text():
            with open(f"/proc/{app.pid}/maps") as maps:
                return any(" r-xp 00000000 00:00 0" in line and "[" not in line for line in maps)
        wait_until(has_anonymous_text)
        output = record(*way, "-p", app.pid, "-d", "0.3")
    assert output.binaries["huge"]["share"] > 0.9 and share_outside(output) == 0


def test_a_loss_is_counted_and_mended(tracker, mover, load):
    steps = (load["one"], "wait", "flood", "unload", load["two"], "run", "wait", "run", "wait")
    with Service(mover, 300, *steps) as app:
        app.expect_answer()
        with Recorder(*tracker, "-p", app.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            app.tell("")
            recorder.resume()
            app.tell("")
            output = recorder.finish()
    records = output.summary["records"]
    assert records["mapping_gaps"] >= 1
    assert records["bpf_lost" if "--tracker=bpf" in tracker else "lost"] > 1000
    assert "libone.so" not in output.binaries
    assert output.binaries["libtwo.so"]["samples"] > 300


def test_a_full_sample_ring_costs_no_mappings(tracker, mover, load):
    steps = (load["one"], "wait", "run", "unload", load["two"], "wait", "run", "wait")
    with Service(mover, 900, *steps) as app:
        app.expect_answer()
        with Recorder(*tracker, "-F", 20000, "-p", app.pid) as recorder:
            os.sched_setaffinity(app.pid, [min(os.sched_getaffinity(0))])
            recorder.send_signal(signal.SIGSTOP)
            app.tell("")
            recorder.resume()
            app.tell("")
            output = recorder.finish()
    assert output.summary["records"]["lost"] > 0 and "mapping_gaps" not in output.summary["records"]
    output.assert_hot("libtwo.so", "two", share=0.4)


def test_loading_while_another_thread_has_the_mappings_locked(bpf, mover, load):
    steps = [load["one"], "run", "unload", load["two"], "run", "unload"] * 15
    output = record(*WAYS["bpf"], mover, 20, "contend", *steps)
    output.assert_hot("libone.so", "one", share=0.3)
    output.assert_hot("libtwo.so", "two", share=0.3)
    samples = output.summary["samples"]
    assert samples["dropped"].get("unmapped", 0) < 0.2 * samples["seen"]


def test_without_bpf_the_summary_says_why(hot):
    output = record("--source=ip", hot, prefix=denying(BPF))
    assert output.summary["tracker"] == "perf" and output.summary["tracker_reason"].count("BPF")
    output.assert_hot("hot", "hot_function")
    refusal = run(*denying(BPF), RECORD, *WAYS["bpf"], hot, status=125)
    assert "--tracker perf" in refusal.stderr and refusal.stdout == ""


def test_bpf_is_the_default_only_where_it_spares_other_calls(bpf, hot):
    spares = json.loads(run(RECORD, "--check", "--json").stdout)["bpf"]["hooks_functions"]
    assert record("--source=ip", hot).summary["tracker"] == ("bpf" if spares else "perf")
    assert ("slows every system call" in record(*WAYS["bpf"], hot).stderr) == (not spares)
