"""The hardware sources on a real PMU, where there is one."""
import json

import pytest

from harness import RECORD, build, record, run

pytestmark = pytest.mark.alone


@pytest.fixture(params=["hardware", "spe"])
def hardware(request):
    """A PMU that is there but fails its self-test fails these too."""
    report = json.loads(run(RECORD, "--check", "--json").stdout)
    row = next(row for row in report["sources"] if row["name"] == request.param)
    if not row["works"] and "a test loop gave" not in row["problem"]:
        pytest.skip(row["problem"])
    return request.param


def test_it_passes_the_trial(hardware):
    sources = json.loads(run(RECORD, "--check", "--deep", "--json").stdout)["sources"]
    row = next(row for row in sources if row["name"] == hardware)
    assert row["works"], row["problem"]
    assert row["trial"]["overlap"] > 0.9 and row["trial"]["impossible"] < 0.02
    assert row["trial"]["lost"] < 0.01


def test_it_finds_the_hot_function_in_threads_and_children(hardware, hot):
    threads = build("threads", "threads.c")
    output = record(f"--source={hardware}", "sh", "-c", f"{hot} 500; {threads} four_alike 1000")
    output.assert_hot("hot", "hot_function")
    assert all(0.15 < output.shares("threads")[name] < 0.35
               for name in ("first", "second", "third", "fourth"))


def test_llvm_bolt_takes_its_profile(hardware):
    app = build("app", "busy.c", "-Wl,--emit-relocs")
    output = record(f"--source={hardware}", app)
    assert output.binaries["app"]["check"]["impossible"] < 0.02
    assert "--check --deep" not in output.stderr
    log = run("llvm-bolt-22", app, "-data", "p2b-out/app.fdata", "-o", "faster",
              "-reorder-blocks=ext-tsp").stdout
    assert "have non-empty execution profile" in log and "stale" not in log
    assert run("./faster").stdout == output.stdout
