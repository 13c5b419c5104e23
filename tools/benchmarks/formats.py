"""How long each format takes to write, from the counts of one default run."""
from .convert import measure
from .report import show, spread
from .sources import Program
from .workloads import RECORD

FORMATS = ["fdata", "yaml", "llvm", "extbinary", "gcc", "propeller", "pprof"]


def compare(program: Program, rounds: int) -> None:
    binary = program.build(program.clang, "mapped", ["-g", "-fbasic-block-address-map"])
    stem = program.record(binary, "recording")
    results = [{name: measure(RECORD.with_name("p2b-convert"), "-p", stem.parent, "--format", name,
                              "-o", program.path("converted"), binary) for name in FORMATS}
               for _ in range(rounds)]
    for name in FORMATS:
        show(program.name, f"{name}: ms", spread([1000 * row[name][0] for row in results], ".0f"))
        show(program.name, "  over fdata's time",
             spread([row[name][0] / row["fdata"][0] for row in results]))
