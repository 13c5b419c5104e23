"""Simulated branch stacks of a small kernel that has been moved and patched."""
import shutil
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, Output, fdata_lines, run

LINKED, RUNNING, MODULE, BPF = (0xffffffff81000000, 0xffffffff9a400000, 0xffffffffc0100000,
                                0xffffffffc0200000)
# Once through kernel.s, as it runs after patching.
TURN = [0x40, 0x00, 0x05, 0x22, 0x22, 0x0c, 0x11, 0x80, 0x80, 0x16, 0x16, 0x1d, 0x1d, 0x45,
        0x45, 0x40]
STACK = [RUNNING + offset for offset in TURN * 3 + TURN[:2]]


@pytest.fixture(autouse=True)
def kernel(in_scratch_directory):
    run("as", PROGRAMS / "kernel.s", "-o", "kernel.o")
    run("ld.lld-22", "kernel.o", "--build-id=sha1", "-e", "work", f"--image-base={LINKED - 0x1000}",
        f"-Ttext={LINKED:x}", "-o", "vmlinux-6.1")
    Path("sys/kernel").mkdir(parents=True)
    run("objcopy", "--dump-section", ".note.gnu.build-id=sys/kernel/notes", "vmlinux-6.1", "copy")
    symbols = [line.split() for line in run("nm", "-n", "vmlinux-6.1").stdout.splitlines()]
    Path("proc").mkdir()
    Path("proc/modules").write_text(f"disk 16384 0 - Live {MODULE:#x} (E)\n")
    Path("proc/kallsyms").write_text(
        "".join(f"{int(at, 16) - LINKED + RUNNING:x} {kind} {name}\n" for at, kind, name in symbols)
        + f"{MODULE + 0x40:x} t disk_read\t[disk]\n{MODULE:x} T disk_open\t[disk]\n"
        f"{BPF:x} t bpf_prog_00_filter\t[bpf]\n{BPF + 0x100:x} t bpf_trampoline_7\t[bpf]\n")


def convert(stacks, *vmlinux):
    text = "".join(" ".join(f"{address:x}" for address in stack) + "\n" for stack in stacks)
    run(BUILD / "kernel_stacks", "out", ".", *vmlinux, input=text)
    return Output("out")


def edges(name):
    return {(line[1], int(line[2], 16), line[4], int(line[5], 16)): int(line[7])
            for line in fdata_lines(f"out/{name}.fdata")}


def test_patched_sites_leave_no_function_stale():
    output = convert([STACK] * 10, "vmlinux-6.1")
    assert edges("vmlinux") == {
        ("caller", 0, "work", 0): 40, ("work", 0x05, "work", 0x22): 30,
        ("work", 0x22, "work", 0x0c): 30, ("work", 0x0c, "work", 0x11): 30,
        ("work", 0x11, "callee", 0): 30, ("caller", 5, "caller", 0): 30}
    assert output.binaries["vmlinux"]["dropped"] == {"source_is_no_branch": 30}
    assert f"B {LINKED + 0x40:x} {LINKED:x} 40 0\n" in Path("out/vmlinux.preagg").read_text()

    def bolt():
        done = run("llvm-bolt-22", "vmlinux-6.1", "-data", "out/vmlinux.fdata", "-o", "bolted",
                   "-reorder-blocks=ext-tsp")
        return done.stdout + done.stderr
    report = bolt()
    assert "parsed 2 static keys" in report and "stale" not in report
    # An edge that the file rules out would have been noticed.
    with open("out/vmlinux.fdata", "a") as profile:
        profile.write("1 work 22 1 work 1d 0 30\n")
    assert "stale" in bolt()


def test_without_a_vmlinux_the_raw_counts_are_the_same():
    convert([STACK], "vmlinux-6.1")
    shutil.move("out", "with")
    row = convert([STACK]).binaries["vmlinux"]
    assert Path("out/profile.p2b").read_bytes() == Path("with/profile.p2b").read_bytes()
    assert (row["symbols"], row["files"]) == ("kallsyms", ["vmlinux.fdata"])
    assert "only a vmlinux" in row["problem"]
    assert {edge[2:] for edge in edges("vmlinux")} <= {
        ("_text", 0), ("work", 0), ("callee", 0), ("caller", 0)}


def test_modules_and_generated_code():
    output = convert([[MODULE + 8, MODULE + 0x40], [BPF + 8, BPF + 0x10],
                      [BPF + 0x108, BPF + 0x110], [0x1000, 0x2000], [BPF - 0x20, BPF - 0x10]])
    assert edges("disk.ko") == {("disk_open", 8, "disk_read/1", 0): 1}
    assert output.summary["samples"]["dropped"] == {
        "bpf_program": 1, "trampoline": 1, "user": 1, "unmapped": 1}
