"""What each compiler gains from our profiles, beside its own instrumentation. The program is
Duktape, a JavaScript engine of 100,000 lines that Debian ships as source."""
import shutil
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .report import show, spread
from .workloads import RECORD, ROOT, SCRATCH, Word, need, race, run

SOURCE = Path("/usr/share/duktape")
OURS = ROOT / "tools/benchmarks/duktape"
FOLDER = SCRATCH / "pgo"
TRAIN, TEST = ("1", "400"), ("2", "100")
LINES = ["-g", "-fdebug-info-for-profiling"]
PROBES = ["-g", "-fpseudo-probe-for-profiling"]
RECORDINGS = 3


def build(compiler: str, label: str, flags: Sequence[str]) -> Path:
    binary = FOLDER / label / "duk"
    binary.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-O2", *flags, f"-I{SOURCE}", SOURCE / "duktape.c", OURS / "main.c", "-lm",
        "-Wl,--emit-relocs", "-o", binary)
    return binary


def command(binary: Path, data: Sequence[str]) -> list[Word]:
    return [binary, OURS / "work.js", *data]


def record(binary: Path, label: str, *options: Word) -> Path:
    """The stem of the profiles of one run."""
    run(RECORD, "-q", "-o", FOLDER / label, *options, *command(binary, TRAIN))
    return FOLDER / label / "duk"


def record_often(binary: Path, kind: str, *options: Word) -> list[Path]:
    return [record(binary, f"{binary.parent.name}-{kind}{index}", *options)
            for index in range(RECORDINGS)]


def compare_builds(compiler: str, base: Path, flags: dict[str, list[list[str]]],
                   rounds: int) -> None:
    """The first kind of build is the instrumented one."""
    with ThreadPoolExecutor(2) as pool:
        jobs = {kind: [pool.submit(build, compiler, f"{compiler} {kind} {index}", each)
                       for index, each in enumerate(builds)] for kind, builds in flags.items()}
    counted = [jobs[next(iter(jobs))][0].result()]
    for kind in list(jobs)[1:]:
        binaries = [base, *counted, *(job.result() for job in jobs[kind])]
        (reference, _), *gains = race([command(binary, TEST) for binary in binaries], rounds)
        show(compiler[:5], f"{kind}: gain, %",
             f"{spread([gain for gain, _ in gains])} beside {reference:.1f}")
        share = 100 * statistics.median(gain for gain, _ in gains) / reference
        show(compiler[:5], "  share of instrumentation's, %", f"{share:.0f}",
             "85" if kind.startswith(("lines", "probes")) else "", share >= 85)


def with_clang(rounds: int) -> None:
    raw, counts = FOLDER / "raw", FOLDER / "duk.profdata"
    run(*command(build("clang-22", "counting", [f"-fprofile-generate={raw}"]), TRAIN))
    run("llvm-profdata-22", "merge", raw, "-o", counts)
    lines, probes = build("clang-22", "lines", LINES), build("clang-22", "probes", PROBES)
    flags = {"instrumented": [[f"-fprofile-use={counts}"]]}
    for kind, binary, own, options in (
            ("lines", lines, LINES, ["--source=lookahead"]),
            ("lines, 20% overhead", lines, LINES, ["--source=lookahead", "--overhead=20"]),
            ("probes", probes, PROBES, ["--source=lookahead"]),
            ("probes, contexts", probes, PROBES, ["--source=lookahead", "--call-graph"]),
            ("probes, contexts, 20% overhead", probes, PROBES,
             ["--source=lookahead", "--call-graph", "--overhead=20"]),
            ("plain samples", lines, LINES, ["--source=ip"])):
        flags[kind] = [[*own, f"-fprofile-sample-use={stem}.prof"]
                       for stem in record_often(binary, kind, "--format=llvm", *options)]
    compare_builds("clang-22", lines, flags, rounds)


def with_gcc(rounds: int) -> None:
    # The names of the counts' files follow from this, and must be the same in both builds.
    shared = ["-dumpbase", f"{FOLDER}/counts"]
    run(*command(build("gcc", "gcc-counting", ["-fprofile-generate", *shared]), TRAIN))
    base, unsplit = build("gcc", "gcc", ["-g"]), build("gcc", "unsplit",
                                                       ["-g", "-fno-partial-inlining"])
    flags = {"instrumented": [["-fprofile-use", "-Werror=missing-profile", *shared]]}
    for kind, options in (("lines", ["--source=lookahead"]),
                          ("lines, 20% overhead", ["--source=lookahead", "--overhead=20"]),
                          ("plain samples", ["--source=ip"])):
        flags[kind] = [["-g", f"-fauto-profile={stem}.afdo"]
                       for stem in record_often(unsplit, kind, "--format=gcc", *options)]
    compare_builds("gcc", base, flags, rounds)


def compare(rounds: int) -> None:
    need("duktape-dev", "llvm-22", "libclang-rt-22-dev")
    shutil.rmtree(FOLDER, ignore_errors=True)
    with_clang(rounds)
    with_gcc(rounds)
