"""Programs that the benchmarks compile themselves, from Debian's source: Duktape, a JavaScript
engine of 100,000 lines of C; nlohmann's JSON library with std::regex, in C++; and SQLite."""
import shutil
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .report import show, spread
from .workloads import RECORD, ROOT, SCRATCH, SHARED, Word, need, race, run

OURS = ROOT / "tools/benchmarks"
DUKTAPE = Path("/usr/share/duktape")
SQLITE = ROOT / "build/sqlite-source"
SCRIPTS = SHARED / "workloads/sqlite"
FOLDER = SCRATCH / "compiled"


@dataclass(frozen=True)
class Program:
    name: str
    is_cpp: bool
    sources: Sequence[Word]
    train: Sequence[Word]
    test: Sequence[Word]

    @property
    def clang(self) -> str:
        return "clang++-22" if self.is_cpp else "clang-22"

    def path(self, label: str) -> Path:
        return FOLDER / self.name / label

    def build(self, compiler: Word, label: str, flags: Sequence[Word]) -> Path:
        binary = self.path(label) / "app"
        binary.parent.mkdir(parents=True, exist_ok=True)
        run(compiler, "-O2", *flags, *self.sources, "-Wl,--emit-relocs", "-o", binary)
        return binary

    def build_all(self, compiler: Word, flags: dict[str, list[Word]]) -> dict[str, Path]:
        with ThreadPoolExecutor(2) as pool:
            return dict(zip(flags, pool.map(lambda label: self.build(compiler, label, flags[label]),
                                            flags)))

    def record(self, binary: Path, label: str, *options: Word) -> Path:
        """Records one default run, and returns the stem of its profiles."""
        directory = binary.parent / label
        run(RECORD, "-q", "-o", directory, "--binary", binary, *options, binary, *self.train)
        return directory / "app"

    def gains(self, base: Path, binaries: Sequence[Path], rounds: int) -> list[float]:
        return [gain for gain, _ in race([[binary, *self.test] for binary in (base, *binaries)],
                                         rounds)]

    def show_share(self, label: str, gains: Sequence[float], reference: float,
                   target: float = 0) -> None:
        show(self.name, f"{label}: gain, %", f"{spread(gains)} beside {reference:.1f}")
        share = 100 * statistics.median(gains) / reference
        show(self.name, "  share of that, %",
             f"{share:.0f}" if reference > 0 else "that is no gain",
             f"{target:.0f}" if target else "", reference > 0 and share >= target)


PROGRAMS = {program.name: program for program in (
    Program("duktape", False,
            [f"-I{DUKTAPE}", DUKTAPE / "duktape.c", OURS / "duktape/main.c", "-lm"],
            [OURS / "duktape/work.js", "1", "400"], [OURS / "duktape/work.js", "2", "60"]),
    Program("json", True, ["-idirafter", "/usr/include", OURS / "json/main.cpp"],
            ["1", "50000"], ["2", "6000"]),
    Program("sqlite", False, [f"-I{SQLITE}", "-DSQLITE_ENABLE_MATH_FUNCTIONS", SQLITE / "sqlite3.c",
                              SCRIPTS / "main.c", "-lm"],
            [SCRIPTS / "train.sql", *[SCRIPTS / "round.sql"] * 200],
            [SCRIPTS / "test.sql", *[SCRIPTS / "round.sql"] * 80]))}


def prepare(name: str) -> Program:
    need("duktape-dev", "nlohmann-json3-dev", "llvm-22", "lld-22", "libclang-rt-22-dev")
    if name == "sqlite" and not (SQLITE / "sqlite3.c").exists():
        shutil.rmtree(SQLITE, ignore_errors=True)
        run("bash", "-ec", '. tools/packages.sh; need tcl; unpack_source sqlite3 "$0"; cd "$0"; '
            "./configure --disable-tcl; make sqlite3.c", SQLITE)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    return PROGRAMS[name]
