"""The AArch64 build as a host: live in a QEMU guest, and converting under qemu-user."""
import base64
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from converting import CONVERT, convert  # noqa: E402
from harness import BUILD, Output, build, record, run  # noqa: E402

CROSS = BUILD / "aarch64"
SYSROOT = CROSS / "sysroot"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /out
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
cd /out
for tracker in bpf perf; do
    /p2b-record --tracker $tracker -o launched-$tracker sh -c '/hot 600; true'
    /hot 60000 & sleep 1
    /p2b-record --tracker $tracker -o attached-$tracker -d 1 -p $!
    kill $!
done
/p2b-record --tracker bpf -o moved /mover 600 /libone.so:one relocate run
/p2b-record --check --json >check.json
stty -F /dev/ttyAMA0 raw
echo RESULTS; tar c . | base64; echo END
poweroff -f
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """The guest's root, with what it recorded in out/."""
    root = tmp_path_factory.mktemp("guest") / "root"
    for pattern in ("bin/busybox", "lib/ld-*", "lib/*/*.so*", "usr/lib/*/*.so*"):
        for path in SYSROOT.glob(pattern):
            (root / path.relative_to(SYSROOT)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path.relative_to(SYSROOT), follow_symlinks=False)
    shutil.copy(CROSS / "p2b-record", root)
    for name, *words in (("hot", "hot.c", "-Wl,--emit-relocs"), ("mover", "mover.c"),
                         ("libone.so", "leaf.c", "-shared", "-DHOT=one")):
        build(root / name, *words, compiler="aarch64-linux-gnu-gcc")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio -o -H newc --quiet >../initrd", cwd=root)
    log = run("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72,pmu=off", "-smp", 2, "-m",
              "1G",
              "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
              "-kernel", CROSS / "vmlinuz", "-initrd", root.parent / "initrd",
              "-append", "quiet panic=-1", input="").stdout
    said, _, packed = log.partition("RESULTS")
    assert packed and "error" not in said, log
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed.rpartition("END")[0]))) as results:
        results.extractall(root / "out")
    return root


@pytest.mark.parametrize("tracker", ["bpf", "perf"])
@pytest.mark.parametrize("target", ["launched", "attached"])
def test_plain_samples(guest, target, tracker):
    output = Output(guest / f"out/{target}-{tracker}")
    assert (output.summary["source"], output.summary["tracker"]) == ("ip", tracker)
    assert "unmapped" not in output.summary["samples"]["dropped"]
    output.assert_hot("hot", "hot_function", share=0.5)
    log = run("llvm-bolt-22", guest / "hot", "-data", output.directory / "hot.fdata", "-o",
              "/dev/null")
    assert "have non-empty execution profile" in log.stdout


def test_bpf_reads_the_system_calls(guest):
    Output(guest / "out/moved").assert_hot("libone.so", "one", share=0.5)


def test_check_knows_the_machine(guest):
    report = json.loads((guest / "out/check.json").read_text())
    assert report["architecture"] == "aarch64" and "410fd08" in report["cpu"]["midr"]
    assert [row["name"] for row in report["sources"] if row["works"]] == ["ip"]


def test_its_counts_convert_alike_on_x86_64(guest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = guest / "out/launched-bpf"
    assert convert("-p", directory, guest / "hot") == (directory / "hot.fdata").read_bytes()


def test_it_converts_x86_64_recordings_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = build("app", "busy.c", "-g")
    record("--overhead=100", "--depth=200", "--perf-data=perf.data", app)
    run(CONVERT, "-p", "perf.data", "--format=fdata,llvm,gcc", "-o", "native")
    run("qemu-aarch64", "-L", SYSROOT, CROSS / "p2b-convert", "-p", "perf.data",
        "--format=fdata,llvm,gcc", "-o", "app.fdata", app)
    for name in ("app.fdata", "app.prof", "app.afdo"):
        assert Path(name).read_bytes() == Path("native", name).read_bytes()
