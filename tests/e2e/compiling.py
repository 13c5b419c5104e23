"""Makes and reads LLVM's sample profiles, with p2b and with llvm-profgen."""
import re
from pathlib import Path

import harness
from harness import BUILD, run

PROFGEN = BUILD / "p2b-profgen"
LINES = ("-g", "-fdebug-info-for-profiling")
PROBES = ("-g", "-fpseudo-probe-for-profiling")
WITHOUT_PREINLINER = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")


def build(output, program, *flags):
    return harness.build(output, program, *flags,
                         compiler="clang++-22" if program.endswith(".cpp") else "clang-22")


def record(*arguments, depth=200, **options):
    """Also writes perf.data."""
    return harness.record("--source=lookahead", "--overhead=100", f"--depth={depth}",
                          "--perf-data=perf.data", *arguments, **options)


def ours(app, *arguments):
    run(PROFGEN, f"--binary={app}", "--format=text", "--output=ours.prof", *arguments)
    return Path("ours.prof")


def theirs(app, *arguments):
    run("llvm-profgen-22", f"--binary={app}", "--format=text", "--output=theirs.prof", *arguments)
    return Path("theirs.prof")


def facts(path):
    """The rest of each line, by the lines above it and its own start."""
    found, above = {}, []
    for line in Path(path).read_text().splitlines():
        depth = len(line) - len(line.lstrip())
        pattern = (r"(.*):(\d+:\d+)" if not depth else r"(\S+): (\d.*)"
                   if re.match(r" *\S+: \d", line) else r"(.*):(\d+)")
        start, rest = re.fullmatch(pattern, line.strip()).groups()
        above[depth:] = [start]
        assert tuple(above) not in found
        found[tuple(above)] = rest
    return found


def count_at(profile, *place):
    return int(profile.get(place, "0").split()[0].split(":")[0])


def overlap(first, second):
    report = run("llvm-profdata-22", "overlap", "--sample", first, second).stdout
    return float(re.search(r"Whole program sample overlap: ([\d.]+)%", report)[1])
