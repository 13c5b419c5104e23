"""However the DWARF is split, packed or shared, each instruction has the same place as with -g."""
import functools
import re
import shutil
import struct
from pathlib import Path

import pytest

import compiling
from compiling import PROFGEN
from harness import PROGRAMS, run

GCC, CLANG = "gcc", "clang-22"


def build(compiler, *flags):
    """Two units, so that the second has parts of the shared tables that do not start at 0."""
    run(compiler, "-O2", "-g", *flags, "-Dmain=unused", "-c", PROGRAMS / "callers.c")
    run(compiler, "-O2", "-g", *flags, "-std=c++20", "-fno-exceptions", "-c",
        PROGRAMS / "suffixes.cpp")
    run("g++", "-fuse-ld=bfd", "callers.o", "suffixes.o", "-o", "app")


def listing(*options, binary="app", status=0):
    done = run(PROFGEN, "--binary", binary, "--show-disassembly-only", "--show-source-locations",
               *options, status=status)
    return done.stderr if status else done.stdout


@functools.cache
def plain(compiler, *flags):
    build(compiler, *flags)
    text = listing()
    assert re.search(r"inlined:\d+\S* @ left:", text) and "_Z9coroutine" in text
    return text


def gather(folder, *patterns):
    Path(folder).mkdir()
    for pattern in patterns:
        for path in Path().glob(pattern):
            path.rename(folder / path)


def zstd(*paths):
    for path in paths:
        run("llvm-objcopy-22", "--compress-debug-sections=zstd", path)
        assert "ZSTD" in run("readelf", "-t", path).stdout


@pytest.mark.parametrize("compiler, flags, packer", [
    (CLANG, ("-gdwarf-5", "-fdebug-types-section"), "llvm-dwp-22"),
    (CLANG, ("-gdwarf-4", "-fsplit-dwarf-inlining"), "llvm-dwp-22"),
    pytest.param(CLANG, ("-gdwarf64", "-ffunction-sections"), None, marks=pytest.mark.slow),
    pytest.param(GCC, ("-gdwarf-5", "-fdebug-types-section"), None, marks=pytest.mark.slow),
    (GCC, ("-gdwarf-4",), "dwp")], ids=lambda value: "".join(value or ""))
def test_split_units(compiler, flags, packer):
    expected = plain(compiler, *flags)
    build(compiler, *flags, "-gsplit-dwarf")
    assert listing() == expected
    if packer:
        run(packer, "callers.dwo", "suffixes.dwo", "-o", "app.dwp")
    zstd(*Path().glob("*.dw[op]"))
    gather("units", "*.dwo")
    if packer:
        assert listing() == expected
        Path("app.dwp").rename("other")
        assert listing("--dwp=other") == expected
    assert ".dwo, or app.dwp" in listing(status=1)
    assert listing("--debug-dir=units") == expected


def test_split_units_in_their_objects():
    expected = plain(CLANG, "-gdwarf-5", "-fdebug-types-section")
    build(CLANG, "-fdebug-types-section", "-gsplit-dwarf=single")
    assert listing() == expected
    run(CLANG, "-O1", "-g", "-gsplit-dwarf=single", "-c", PROGRAMS / "callers.c")
    assert "callers.o, or app.dwp, of the same build" in listing(status=1)


def test_a_stale_or_damaged_package():
    expected = plain(CLANG, "-gdwarf-5", "-fdebug-types-section")
    run(CLANG, "-O1", "-g", "-gsplit-dwarf", "-c", PROGRAMS / "callers.c")
    run("llvm-dwp-22", "callers.dwo", "-o", "app.dwp")
    build(CLANG, "-gsplit-dwarf")
    assert listing() == expected
    run("llvm-dwp-22", "-e", "app", "-o", "app.dwp")
    gather("units", "*.dwo")
    whole = Path("app.dwp").read_bytes()
    index = re.search(r"cu_index +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", "app.dwp").stdout)
    start, size = (int(field, 16) for field in index.groups())
    refused = 0
    for at in range(start, start + size, 4):
        damaged = bytearray(whole)
        struct.pack_into("<I", damaged, at, 0xffffff80)
        Path("app.dwp").write_bytes(damaged)
        done = run(PROFGEN, "--binary=app", "--show-disassembly-only", "--show-source-locations",
                   status=None)
        assert (done.returncode, done.stdout) == (0, expected) or (
            done.returncode == 1 and "error: " in done.stderr)
        refused += done.returncode
    assert refused >= 10
    assert "--dwp: " in listing("--dwp=missing", status=1)


@pytest.mark.parametrize("flags", [(), ("--dwarf-5",)])
def test_what_dwz_moved_away(flags):
    expected = plain(GCC)
    build(GCC)
    shutil.copy("app", "sibling")
    run("dwz", *flags, "-m", "shared", "app", "sibling")
    assert listing() == expected
    zstd("app", "shared")
    gather("debug", "shared")
    assert "dwz moved part of its DWARF to shared" in listing(status=1)
    assert listing("--debug-dir=debug") == expected
    for name in ("one", "two"):
        run(GCC, "-O1", "-g", PROGRAMS / "callers.c", "-o", name)
    run("dwz", *flags, "-m", "shared", "one", "two")
    assert "of another build" in listing(status=1)


def test_a_profile_from_packed_sections():
    app = compiling.build("app", "callers.c", *compiling.LINES, "-Wl,--build-id")
    compiling.record(app, 50000)
    expected = compiling.ours(app, "-p", "perf.data").read_text()
    zstd(app)
    assert compiling.ours(app, "-p", "perf.data").read_text() == expected
    app.write_bytes(app.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"junk"))
    assert "is damaged, and cannot be unpacked" in listing(status=1)
