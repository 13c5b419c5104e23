"""One program's branches, moved to where a kernel and a module would have run its code."""
import re
from pathlib import Path

import pytest

import compiling
from compiling import LINES, PROBES, facts, ours
from harness import PROGRAMS, run

LINKED, RUNNING, MODULE = 0xffffffff81000000, 0xffffffff9a400000, 0xffffffffc0345000


def places(path):
    """The offset in .text of each function."""
    return {name: int(at, 16) for at,
            name in re.findall(r"(\w+) [tT] (.*)", run("nm", path).stdout)}


@pytest.fixture(params=[LINES, LINES + ("-gz",), PROBES], ids="".join)
def original(request):
    """Its stacks as offsets from its code, with None outside that, and its profile."""
    run("clang-22", "-O2", "-fPIE", *request.param, "-c", PROGRAMS / "callers.c", "-o", "code.o")
    run("clang-22", "-no-pie", "code.o", "-o", "app")
    compiling.record("./app")
    start = places("app")["work"] - places("code.o")["work"]
    size = int(re.search(r"\.text +(\d+)", run("size", "-A", "code.o").stdout)[1])
    stacks = run("perf", "script", "-F", "brstack").stdout

    def moved_to(base):
        def move(address):
            offset = int(address[0], 16) - start
            return f"{base + offset if 0 <= offset < size else 0xffffffffd0000000:#x}"
        return re.sub(r"0x\w+", move, stacks)
    return moved_to, facts(ours("app", "-p", "perf.data"))


def test_a_kernel(original):
    moved_to, expected = original
    run("ld.lld-22", "code.o", "--unresolved-symbols=ignore-all", "--defsym=_text=work", "-e",
        "work",
        *(f"--defsym={name}={LINKED + 0x100000:#x}"
          for name in ("strcmp", "qsort", "puts", "strtol")),
        f"--image-base={LINKED - 0x10000}", f"-Ttext={LINKED:x}", "-o", "vmlinux")
    Path("script").write_text(f"PERF_RECORD_MMAP -1/0: [{RUNNING:#x}(0x200000) @ {RUNNING:#x}]: x "
                              "[kernel.kallsyms]_text\n" + moved_to(RUNNING))
    assert facts(ours("vmlinux", "--kernel", "--perfscript=script")) == expected


def test_a_module(original):
    moved_to, expected = original
    # The kernel leaves out the first of these, and so the program's code comes second.
    Path("rest.s").write_text('.section .init.text,"ax"\n.zero 999\n'
                              '.section .modinfo,"a"\n.zero 9\n'
                              '.section .noinstr.text,"ax"\n.zero 50\n')
    Path("order").write_text("SECTIONS { .init.text : { *(.init.text) } "
                             ".noinstr.text : { *(.noinstr.text) } .text : { *(.text) } }")
    run("as", "rest.s", "-o", "rest.o")
    run("ld.lld-22", "-r", "-T", "order", "--compress-debug-sections=zlib", "rest.o", "code.o",
        "-o", "disk.ko")
    Path("script").write_text(
        "".join(f"PERF_RECORD_MMAP -1/0: [{start:#x}(0x4000) @ 0]: x /lib/modules/{name}.ko\n"
                for start, name in ((MODULE, "disk"), (MODULE + 0x4000, "other")))
        + moved_to(MODULE + 64) + moved_to(MODULE + 0x4000))
    assert facts(ours("disk.ko", "--perfscript=script")) == expected
    run("llvm-objcopy-22", "--decompress-debug-sections", "disk.ko")
    run("llvm-objcopy-22", "--compress-debug-sections=zstd", "disk.ko")
    assert facts(ours("disk.ko", "--perfscript=script")) == expected
