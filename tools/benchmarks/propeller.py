"""What Propeller gains from our files, beside llvm-bolt on the same recordings."""
import statistics
from pathlib import Path

from .sources import Program
from .workloads import SHARED, Word, run

FLAGS: list[Word] = ["-fbasic-block-address-map", "-funique-internal-linkage-names",
                     "-ffunction-sections", "-fuse-ld=lld"]
RECORDINGS = 3


def bolt(binary: Path, profile: Path, *flags: str) -> Path:
    output = profile.with_name(f"{profile.name}.bolt")
    run(SHARED / "workloads/bolt.sh", binary, profile, output, *flags)
    return output


def compare(program: Program, rounds: int) -> None:
    base = program.build(program.clang, "mapped", FLAGS)
    stems = [program.record(base, f"recording{index}", "--format=fdata,propeller")
             for index in range(RECORDINGS)]
    built = program.build_all(program.clang, {
        f"propeller{index}": [*FLAGS, f"-fbasic-block-sections=list={stem}.clusters",
                              f"-Wl,--symbol-ordering-file={stem}.symorder"]
        for index, stem in enumerate(stems)})
    rewritten = [bolt(base, stem.with_suffix(".fdata")) for stem in stems]
    gains = program.gains(base, [*built.values(), *rewritten], rounds)
    program.show_share("Propeller, and llvm-bolt", gains[:RECORDINGS],
                       statistics.median(gains[RECORDINGS:]), 70)
