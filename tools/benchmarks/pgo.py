"""What each compiler gains from our profiles, beside its own instrumentation."""
from pathlib import Path

from .sources import Program
from .workloads import RECORD, Word, from_conda_forge, run

LINES: list[Word] = ["-g", "-fdebug-info-for-profiling"]
PROBES: list[Word] = ["-g", "-fpseudo-probe-for-profiling"]
RECORDINGS = range(3)
NEWEST_GCC = 16

Builds = list[list[Word]]


def compare_builds(program: Program, compiler: Word, base: Path, counted: list[Word],
                   kinds: dict[str, Builds], target: float, rounds: int) -> None:
    """The first kind is the recipe that we advise, and has the target."""
    built = program.build_all(compiler, {"instrumented": counted} | {
        f"{kind} {index}": flags for kind in kinds for index, flags in enumerate(kinds[kind])})
    reference, *gains = program.gains(base, list(built.values()), rounds)
    for number, kind in enumerate(kinds):
        own = gains[number * len(RECORDINGS):][:len(RECORDINGS)]
        program.show_share(kind, own, reference, 0 if number else target)


def with_clang(program: Program, rounds: int) -> None:
    raw, counts = program.path("raw"), program.path("counts.profdata")
    first = program.build_all(program.clang, {"counting": [f"-fprofile-generate={raw}"],
                                              "lines": LINES, "probes": PROBES})
    run(first["counting"], *program.train)
    run("llvm-profdata-22", "merge", raw, "-o", counts)
    kinds: dict[str, Builds] = {}

    def add(kind: str, flags: list[Word], profile: Word) -> None:
        kinds.setdefault(kind, []).append([*flags, f"-fprofile-sample-use={profile}"])
    for index in RECORDINGS:
        data = program.path(f"{index}.data")
        stem = program.record(first["probes"], f"recording{index}", "--format=extbinary",
                              "--call-graph", "--perf-data", data)
        add("probes and contexts", PROBES, f"{stem}.extbin")
        run("llvm-profgen-22", "--binary", first["probes"], "--perfdata", data,
            "-o", f"{stem}.peer")
        add("the same by llvm-profgen", PROBES, f"{stem}.peer")
        for kind, option in (("no pre-inliner", "--csspgo-preinliner=0"),
                             ("probes alone", "--ignore-stack-samples")):
            run(RECORD.with_name("p2b-profgen"), "-p", stem.parent, option, "-o", f"{stem}.{kind}",
                first["probes"])
            add(kind, PROBES, f"{stem}.{kind}")
        stem = program.record(first["lines"], f"recording{index}", "--format=extbinary")
        add("lines", LINES, f"{stem}.extbin")
    compare_builds(program, program.clang, first["lines"], [f"-fprofile-use={counts}"], kinds, 90,
                   rounds)


def with_gcc(program: Program, rounds: int) -> None:
    gcc = from_conda_forge(f"gcc/{NEWEST_GCC}", f"gxx_impl_linux-64={NEWEST_GCC}",
                           f"bin/x86_64-conda-linux-gnu-{'g++' if program.is_cpp else 'gcc'}")
    # The names of the counts' files follow from this, and must be the same in both builds.
    shared: list[Word] = ["-dumpbase", program.path("counts")]
    first = program.build_all(gcc, {"counting": ["-fprofile-generate", *shared], "plain": ["-g"],
                                    "whole": ["-g", "-fno-partial-inlining", "-fno-ipa-icf"]})
    run(first["counting"], *program.train)

    def builds(label: str, *flags: str) -> Builds:
        return [["-g", *flags, "-fauto-profile={}.afdo".format(
            program.record(first[label], f"recording{index}", "--format=gcc"))]
            for index in RECORDINGS]
    kinds = {"with the advised flags": builds("whole", "-fprofile-partial-training"),
             "with -g alone": builds("plain")}
    compare_builds(program, gcc, first["plain"],
                   ["-fprofile-use", "-Werror=missing-profile", *shared], kinds, 70, rounds)
