"""The AArch64 build as a host: plain samples in a guest, and converting under qemu-user."""
import json
from pathlib import Path

import pytest

from arm_guest import CROSS, SYSROOT, build

import harness
from converting import CONVERT, convert
from harness import run

RECORD = CROSS / "p2b-record"


@pytest.fixture(scope="module")
def hot(tmp_path_factory):
    return build(tmp_path_factory.mktemp("hot") / "hot", "hot.c", "-Wl,--emit-relocs")


@pytest.mark.parametrize("tracker", ["bpf", "perf"])
@pytest.mark.parametrize("script", ["{} sh -c 'hot 600; true'",
                                    "hot 60000 & sleep 0.3; {} -d 1 -p $! && kill $!"],
                         ids=["launched", "attached"])
def test_plain_samples(guest, hot, script, tracker):
    guest.shell(script.format(f"p2b-record --source ip --tracker {tracker}"), RECORD, hot)
    output = guest.output()
    assert (output.summary["source"], output.summary["tracker"]) == ("ip", tracker)
    assert "unmapped" not in output.summary["samples"]["dropped"]
    output.assert_hot("hot", "hot_function", share=0.5)
    log = run("llvm-bolt-22", hot, "-data", output.directory / "hot.fdata", "-o", "/dev/null")
    assert "have non-empty execution profile" in log.stdout
    assert convert("-p", output.directory, hot) == (output.directory / "hot.fdata").read_bytes()


def test_bpf_reads_the_system_calls(guest):
    guest.shell("p2b-record --source ip --tracker bpf mover 600 /bin/libone.so:one relocate run",
                RECORD, build("mover", "mover.c"),
                build("libone.so", "leaf.c", "-shared", "-DHOT=one"))
    guest.output().assert_hot("libone.so", "one", share=0.5)


def test_check_knows_the_machine(guest):
    report = json.loads(guest.run(RECORD, "--check", "--json").stdout)
    assert report["architecture"] == "aarch64" and "f051" in report["cpu"]["midr"]
    assert [row["name"] for row in report["sources"] if row["works"]] == ["lookahead", "ip"]


def test_it_converts_x86_64_recordings_alike():
    app = harness.build("app", "busy.c", "-g")
    harness.record("--overhead=100", "--depth=200", "--perf-data=perf.data", app)
    run(CONVERT, "-p", "perf.data", "--format=fdata,llvm,gcc", "-o", "native")
    run("qemu-aarch64", "-L", SYSROOT, CROSS / "p2b-convert", "-p", "perf.data",
        "--format=fdata,llvm,gcc", "-o", "app.fdata", app)
    for name in ("app.fdata", "app.prof", "app.afdo"):
        assert Path(name).read_bytes() == Path("native", name).read_bytes()
