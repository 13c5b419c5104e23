"""Makes the fuzzers' first inputs in the current directory, from programs that it records."""
import os
import shutil
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import emulating  # noqa: E402
import spe_data  # noqa: E402
from compiling import LINES, PROBES  # noqa: E402
from converting import CONVERT  # noqa: E402
from harness import ROOT, build, record, run  # noqa: E402

LARGEST = 60_000
SMALL = ("-Wl,--emit-relocs", "-fuse-ld=lld")


def seed(target, content):
    folder = Path(target)
    folder.mkdir(exist_ok=True)
    (folder / f"seed-{len(os.listdir(folder))}").write_bytes(content[:LARGEST])


def section(binary, name):
    run("llvm-objcopy-22", f"--dump-section={name}=section", binary, "/dev/null")
    return Path("section").read_bytes()


def seed_recording(path):
    content = Path(path).read_bytes()
    seed("perf_data", content)
    if content[8] == 104:
        attr, _, data, size = struct.unpack_from("<4Q", content, 24)
        layout = content[attr + 24:attr + 40] + content[attr + 72:attr + 80]
        seed("ring", layout + content[data:data + 8000])
        seed("ring", layout + content[data:data + size][-8000:])


def seed_profiles(app):
    record("--overhead=30", "--depth=16", "--call-graph", "-d", 0.02, "--perf-data=perf.data",
           "--format=fdata,preagg", app)
    seed_recording("perf.data")
    for fields in ("ip,brstack", "comm,pid,tid,time,event,ip,sym,dso,brstack"):
        text = run("perf", "script", "--show-mmap-events", "--show-task-events", "-F",
                   fields).stdout
        seed("perf_script", text.encode()[:8000].rpartition(b"\n")[0])
    run(CONVERT, "-p", "perf.data", "--skip-symbolization", "-o", "ranges", app)
    seed("unsymbolized", Path("ranges").read_bytes())
    for kind in ("fdata", "preagg"):
        seed(kind, Path(f"p2b-out/app.{kind}").read_bytes())
    seed("fdata", b"boltedcollection\nno_lbr cycles:u\n1 a\\ b/1 4 9\n")
    seed("preagg", b"E cycles\nS 1100 2\nT 1100 1110 1120 3\nR X:5 1110 1120 1\nf 1 2 3\nr 1 2 3\n")
    for path in ("p2b-out/profile.p2b", *(ROOT / "tests/data").glob("*.p2b")):
        seed("p2b", Path(path).read_bytes()[:-4])


def seed_traces():
    data = b"".join(spe_data.branch(0x1a00 + 4 * i, 0x1b00, 9 + i, 2 | 64 * (i % 2),
                                    0x1a00 * (i % 3))
                    for i in range(9))
    seed("spe", data)
    seed("perf_data", spe_data.recording([
        spe_data.command(0, 7), spe_data.mapping(0, 7, 0, 1 << 20, 0, "/app"),
        spe_data.switch(1, 0, 0, 7), spe_data.trace(data)]))


def seed_binaries(app):
    probed = build("probes.binary", "callers.c", *PROBES, *SMALL, compiler="clang-22")
    seed("probes", section(probed, ".pseudo_probe"))
    for version in (16, 22):
        run(f"llvm-bolt-{version}", app, "-data", "p2b-out/app.fdata", "-o", "bat.binary",
            "--enable-bat", "-reorder-blocks=ext-tsp", "-split-functions", "--no-huge-pages")
        seed("bat", section("bat.binary", ".note.bolt_bat"))
    for version in (4, 5):
        seed("lines", section(build("other", "callers.c", f"-gdwarf-{version}"), ".debug_line"))
        seed("elf", Path("other").read_bytes())
    seed("lines", section(app, ".debug_line"))
    Path("module.s").write_text('.section .modinfo,"a"\n.asciz "name=m"\n'
                                '.section .gnu.linkonce.this_module,"aw"\n.zero 9\n')
    run("ld", "-r", build("leaf.o", "leaf.c", "-DHOT=f", "-g", "-c"),
        build("m.o", "module.s", "-c"),
        "-o", "module")
    for path in (app, probed, "module", build("throws", "throws.cpp", "-s", compiler="g++"),
                 emulating.build("arm", "clang-22", "arm_shapes.c", "-g")):
        seed("elf", Path(path).read_bytes())


if __name__ == "__main__":
    app = build("app", "callers.c", *LINES, *SMALL, compiler="clang-22")
    seed_profiles(app)
    seed_traces()
    seed_binaries(app)
    for public in Path(os.environ.get("P2B_SHARED", ROOT.parent / "shared")).glob("recordings/*"):
        if public.suffix == ".data":
            seed_recording(public)
        elif public.suffix == ".perfscript":
            seed("perf_script", public.read_bytes()[:6000].rpartition(b"\n")[0])
    shutil.rmtree("p2b-out")
