"""Kernel mode on a kernel with KASLR and modules."""
import os
import re
import time
from pathlib import Path

from attaching import Recorder
import pytest

from harness import BUILD, RECORD, ROOT, Output, build_id, record, run


@pytest.mark.slow
def test_hot_functions_agree_with_perf(programs):
    run("perf", "record", "-o", "perf.data", "-BN", "-e", "cpu-clock:k", "-F", 997,
        RECORD, "--kernel", "-F", 1009, programs / "busy_kernel", 1500, "random")
    report = run("perf", "report", "-i", "perf.data", "--stdio", "--comms=busy_kernel",
                 "--percentage=relative", "--sort=comm,symbol").stdout
    theirs = {name: float(share) / 100
              for share, name in re.findall(r"([\d.]+)%.*\[k\] (\S+)", report)}
    ours = Output("p2b-out").shares("vmlinux")
    assert ours["chacha_permute"] > 0.1
    assert sum(min(share, theirs.get(name, 0)) for name, share in ours.items()) > 0.85


def test_modules_and_bpf_are_kept_apart(programs, setting):
    for name in ("lower", "upper", "work", "merged"):
        os.mkdir(name)
    Path("lower/file").touch()
    with Recorder("--kernel", "-a", "-F", 1000, directory="kernel") as recorder:
        run("insmod", ROOT / "build/guest/overlay.ko")
        run("mount", "-t", "overlay", "o", "merged", "-olowerdir=lower,upperdir=upper,workdir=work")
        # Our own BPF program then runs at each system call.
        setting("/proc/sys/kernel/ftrace_enabled", 0)
        user = record("--source=ip", "--tracker=bpf", "-F", 100,
                      programs / "busy_kernel", 3000, "stat", "merged/file")
        run("umount", "merged")
        run("rmmod", "overlay")
        time.sleep(0.3)
        output = recorder.finish()
    assert user.summary["tracker"] == "bpf"
    assert output.summary["samples"]["dropped"]["bpf_program"] > 0
    assert "ovl_getattr" in output.shares("overlay.ko")
    assert output.binaries["overlay.ko"]["build_id"] == build_id(ROOT / "build/guest/overlay.ko")
    assert output.binaries["vmlinux"]["symbols"] == "kallsyms"


@pytest.mark.slow
def test_a_module_is_linked_as_the_kernel_does(programs):
    module = ROOT / "build/guest/overlay.ko"
    for name in ("lower", "upper", "work", "merged"):
        os.mkdir(name)
    run("insmod", module)
    run("mount", "-t", "overlay", "o", "merged", "-olowerdir=lower,upperdir=upper,workdir=work")
    running = {name: int(at, 16) for at, name in re.findall(
        r"(\w+) [tT] (\S+)\t\[overlay]", Path("/proc/kallsyms").read_text())}
    output = record("--kernel", "--binary", module, programs / "busy_kernel", 2000, "stat",
                    "merged")
    run("umount", "merged")
    run("rmmod", "overlay")
    assert output.binaries["overlay.ko"]["symbols"] == "own"
    assert "ovl_getattr" in output.shares("overlay.ko")
    listing = run(BUILD / "p2b-profgen", "--binary", module, "--show-disassembly-only").stdout
    slides = [running[name] - int(at, 16) for name, at in re.findall(r"<(\S+)>:\n(\w+):", listing)
              if listing.count(f"<{name}>") == 1 and name in running]
    assert len(slides) > 200 and len(set(slides)) == 1


def test_idle_time_is_left_out():
    assert record("--kernel", "-a", "-F", 1000, "-d", 1).summary["samples"]["seen"] < 1000


def test_hidden_addresses_name_the_setting(setting):
    setting("/proc/sys/kernel/kptr_restrict", 2)
    assert "kernel.kptr_restrict is 2" in run(RECORD, "--kernel", "true", status=125).stderr


def test_another_build_is_refused_with_both_ids(programs):
    refusal = run(RECORD, "--kernel", "--vmlinux", programs / "hot", "true", status=125).stderr
    running = run("perf", "buildid-list", "-k").stdout.strip()
    assert len(running) == 40 and running in refusal and build_id(programs / "hot") in refusal
