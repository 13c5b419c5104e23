"""p2b-profgen beside llvm-profgen, on the JVM as it runs javac."""
import re
import statistics
from pathlib import Path

from .convert import measure
from .report import show, spread
from .workloads import RECORD, ROOT, SCRATCH, need, run

PROFGEN = ROOT / "build/p2b-profgen"
JDK = Path("/usr/lib/jvm/java-17-openjdk-amd64")
LIBRARY = JDK / "lib/server/libjvm.so"


def unpacked_debug_file() -> Path:
    """Debian's is compressed, and unpacking it would be most of our time and memory."""
    unpacked = SCRATCH / "libjvm.debug"
    found = re.search(r"Build ID: (\w\w)(\w+)", run("readelf", "-n", LIBRARY).stdout)
    assert found
    run("objcopy", "--decompress-debug-sections",
        f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug", unpacked)
    return unpacked


def totals(profile: Path) -> dict[str, int]:
    return {name: int(total)
            for name, total in re.findall(r"^(\S.*):(\d+):\d+$", profile.read_text(), re.M)}


def compare(rounds: int) -> None:
    need("openjdk-17-jdk-headless", "openjdk-17-dbg", "llvm-22", "elfutils")
    binary, data, script = (SCRATCH / name for name in ("libjvm.so", "jvm.data", "jvm.script"))
    run("eu-unstrip", LIBRARY, unpacked_debug_file(), "-o", binary)
    sizes = re.findall(r"^\.debug_\S+ +(\d+)", run("size", "-A", binary).stdout, re.M)
    show("jvm", "DWARF, MB", f"{sum(map(int, sizes)) / 1e6:.0f}")
    run(RECORD, "-q", "-o", SCRATCH / "jvm", "--source=lookahead", "--overhead=100", "--depth=2000",
        "--perf-data", data, JDK / "bin/javac", "-J-Xcomp", "-d", SCRATCH / "jvm",
        ROOT / "tests/programs/Words.java")
    # Both get text, so that the peer's time is its own and not perf's.
    run("sh", "-c", 'perf script --show-mmap-events -F ip,brstack -i "$0" >"$1"', data, script)
    show("jvm", "perf script, MB", f"{script.stat().st_size / 1e6:.0f}")
    ours, theirs = SCRATCH / "jvm.ours", SCRATCH / "jvm.theirs"
    words = (f"--binary={binary}", f"--perfscript={script}")
    for kind in ("extbinary", "text"):
        results = [(measure(PROFGEN, *words, f"--format={kind}", "-o", ours),
                    measure("llvm-profgen-22", *words, f"--format={kind}", "-o", theirs))
                   for _ in range(rounds)]
        for index, (unit, target) in enumerate((("seconds", 10), ("MB", 4))):
            for side, name in enumerate(("p2b-profgen", "llvm-profgen")):
                show(kind, f"{unit}, {name}", spread([row[side][index] for row in results]))
            ratios = [peer[index] / own[index] for own, peer in results]
            show(kind, f"{unit}, the peer's over ours", spread(ratios), f"{target}",
                 statistics.median(ratios) >= target)
    own, peer = totals(ours), totals(theirs)
    show("jvm", "functions: ours, the peer's, equal totals",
         f"{len(own)}, {len(peer)}, {len(own.items() & peer.items())}")
